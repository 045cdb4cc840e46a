# shellcheck shell=bash
# 120 releases of 1 MB programs for four platforms, and a list that names a million small files.

rm -rf many
for minor in {90..99}; do
  for patch in {11..0}; do
    release=v1.$minor.$patch
    mkdir -p "many/$release" many/kubernetes/node/bin
    printf '# %s\n## Downloads for %s\nfilename | sha512 hash\n--- | ---\n' "$release" "$release"
    for arch in amd64 arm64 ppc64le s390x; do
      for name in kubectl kubectl-convert kubeadm kubelet kube-proxy kube-log-runner; do
        { echo "$release $arch $name" && head -c 1000000 members/kubernetes/node/bin/kubelet; } >"many/kubernetes/node/bin/$name"
      done
      path=$release/kubernetes-node-linux-$arch.tar.gz
      tar -C many -c kubernetes | gzip -1 >"many/$path"
      echo "[${path#*/}](https://dl.example/$path) | $(sha512sum <"many/$path" | cut -c1-128)"
    done
  done >"CHANGELOG-1.$minor.md"
  mv "CHANGELOG-1.$minor.md" many
done
cat tiny/SUMS{,,,,} >tiny/MILLION
(cd many && sha512sum v*/* >SUMS)
