# shellcheck shell=bash disable=SC2154
# Seven images whose layers are real executables, in the registry at $REGISTRY, and their lock.

rm -rf oci images.lock three-images.lock
mkdir -p oci/blobs/sha256
echo '{"imageLayoutVersion":"1.0.0"}' >oci/oci-layout

# Stores standard input as a blob, and prints its descriptor.
put() {
  cat >oci/new
  local hex size
  hex=$(sha256sum oci/new | cut -c1-64) size=$(stat -c %s oci/new)
  mv oci/new "oci/blobs/sha256/$hex"
  printf '{"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s}' "$1" "$hex" "$size"
}
pack() { tar -C members/kubernetes/server/bin --mtime=@0 -cf - "$1"; }
diff_id() { pack "$1" | sha256sum | cut -c1-64; }

base=$(pack kube-log-runner | gzip -n | put layer.v1.tar+gzip)
# Each tag is compressed differently, and so has its own layer.
publish() {
  local name=${1%=*} program=${1#*=} tag=$2 lock=$3
  layer=$(pack "$program" | gzip -n "-$((7 - tag))" | put layer.v1.tar+gzip)
  config=$(printf '{"architecture":"amd64","os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%s","sha256:%s"]}}' \
    "$(diff_id kube-log-runner)" "$(diff_id "$program")" | put config.v1+json)
  child=$(printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":%s,"layers":[%s,%s]}' \
    "$config" "$base" "$layer" | put manifest.v1+json)
  index=$(printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.index.v1+json","manifests":[%s,%s}]}' \
    "${child%\}}" '"platform":{"architecture":"amd64","os":"linux"}' | put index.v1+json)
  printf '{"schemaVersion":2,"manifests":[%s]}' "$index" >oci/index.json
  skopeo --insecure-policy copy -q --all --preserve-digests --dest-tls-verify=false oci:oci "docker://$REGISTRY/$name:$tag"
  "$K" lock -q --lock "$lock" --image "images.example/$name:$tag@$(grep -o 'sha256:[0-9a-f]*' <<<"$index")"
  echo "$name"
}
# conda-forge's Kubernetes has no coredns, etcd or pause, so others of their size stand in.
for pair in kube-{apiserver,controller-manager,scheduler,proxy} coredns=kubectl etcd=kubeadm pause=mounter; do
  publish "$pair" 1 images.lock
done >image-names
find oci/blobs -type f -size +100k -printf '%f\n' >layers
"$K" mirror -q --lock images.lock --from "http://$REGISTRY" -o image-mirror

# Two more releases, which bring four images each.
cp images.lock three-images.lock
for tag in 2 3; do
  for name in kube-{apiserver,controller-manager,scheduler,proxy}; do publish "$name" "$tag" three-images.lock; done
done >/dev/null
"$K" mirror -q --lock three-images.lock --from "http://$REGISTRY" -o three-images
