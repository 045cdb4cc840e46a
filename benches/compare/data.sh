# shellcheck shell=bash disable=SC2034,SC2154
# Packs real executables, and lists the digests of every set. data.rs sets $releases.

binaries=${KUBERNETES_BINARIES:-$PWD/conda/bin}
[[ -x $binaries/kube-apiserver ]] ||
  micromamba create -y -q -p "$PWD/conda" -c conda-forge kubernetes-client kubernetes-node kubernetes-server

client="kubectl kubectl-convert"
node="$client kubeadm kubelet kube-proxy kube-log-runner"
server="$node kube-apiserver kube-controller-manager kube-scheduler kube-aggregator"
for kind in client node server; do
  bin=members/kubernetes/$kind/bin
  mkdir -p "$bin"
  for name in ${!kind}; do cp "$binaries/$name" "$bin"; done
done
# conda-forge has neither these two nor the image archives, so others of their size stand in.
cp "$binaries/kube-aggregator" "$bin/apiextensions-apiserver"
cp "$binaries/kube-log-runner" "$bin/mounter"
for name in kube-apiserver kube-controller-manager kube-scheduler kube-proxy kubectl; do
  tar -C "$binaries" -chf "$bin/$name.tar" "$name"
done
for kind in client node server; do
  name=kubernetes-$kind-linux-amd64.tar.gz
  # By name, kubelet comes last, so that no reader can stop early.
  tar -C members --sort=name -czf "$name" "kubernetes/$kind"
  for release in $releases; do
    mkdir -p "real/$release"
    cp "$name" "real/$release"
  done
  rm "$name"
done

for set in three real small tiny; do
  (cd "$set" && find . -mindepth 2 -type f -printf '%s %P\n' | sort -rn | cut -d' ' -f2 | xargs sha512sum >SUMS)
done
for set in three real; do
  for release in $releases; do
    printf '# %s\n## Downloads for %s\nfilename | sha512 hash\n--- | ---\n' "$release" "$release"
    grep " $release/" "$set/SUMS" | while read -r digest path; do
      echo "[${path#*/}](https://dl.example/$path) | $digest"
    done
  done >"$set/CHANGELOG-1.90.md"
done
{ sha512sum huge; sed 's|  |  small/|' small/SUMS; } >HUGE-AND-SMALL

openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=bench \
  -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE \
  -keyout key.pem -out cert.pem 2>/dev/null
