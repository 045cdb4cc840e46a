//! Signed releases in `site`.

use super::{Leaf, Sigstore, World};

impl Sigstore {
    /// Writes both files beside `path`.
    pub fn sign_at(&self, world: &World, path: &str, bytes: &[u8], leaf: Leaf) {
        for (ending, text) in ["sig", "cert"].into_iter().zip(self.sign(bytes, leaf)) {
            world.write(&format!("{path}.{ending}"), text);
        }
    }

    /// Signs the tarballs of a release in `site` and the binaries in them, and writes `root.json`.
    pub fn sign_release(&self, world: &World, version: &str) {
        world.write("root.json", self.trusted_root().to_string());
        let folder = format!("site/release/{version}");
        for name in world.files(&folder).iter().filter(|name| name.ends_with(".tar.gz")) {
            let bytes = world.published(version, name);
            self.sign_at(world, &format!("{folder}/{name}"), &bytes, Leaf::default());
            let platform = name
                .trim_end_matches(".tar.gz")
                .splitn(3, '-')
                .nth(2)
                .unwrap_or_default()
                .replace('-', "/");
            for entry in
                tar::Archive::new(flate2::read::GzDecoder::new(&bytes[..])).entries().unwrap()
            {
                let (mut entry, mut member) = (entry.unwrap(), Vec::new());
                std::io::Read::read_to_end(&mut entry, &mut member).unwrap();
                let path = entry.path().unwrap().display().to_string();
                if let Some((_, name)) =
                    path.split_once("/bin/").filter(|_| !path.ends_with(".docker_tag"))
                {
                    self.sign_at(
                        world,
                        &format!("{folder}/bin/{platform}/{name}"),
                        &member,
                        Leaf::default(),
                    );
                }
            }
        }
    }
}
