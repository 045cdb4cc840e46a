//! Serving until a signal comes, and what to tell the clients.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::sync::Arc;

use kubesum::{Kubesum, Level, Options, Reference, Reporter, ServeOptions};

use crate::args;
use crate::outcome::{Output, Result};
use crate::printable::printable;
use crate::terminal::{self, Terminal};

/// A server has no end to show progress towards.
struct WithoutBars(Arc<Terminal>);

impl Reporter for WithoutBars {
    fn message(&self, level: Level, text: &str) {
        self.0.message(level, text);
    }
}

pub async fn serve(
    args: &args::Serve,
    terminal: Arc<Terminal>,
    stop: impl Future<Output = ()>,
) -> Result<Output> {
    let (mut options, mut serving) = (Options::default(), ServeOptions::default());
    options.reporter = Some(Arc::new(WithoutBars(terminal)));
    (serving.listen, serving.tls) = (args.listen, args.tls_cert.clone().zip(args.tls_key.clone()));
    let server = Kubesum::new(options)?.serve(&args.mirror, &serving).await?;

    let (address, images) = (server.address(), server.images().await);
    let host = if address.ip().is_unspecified() {
        format!("THIS-HOST:{}", address.port())
    } else {
        address.to_string()
    };
    let scheme = if serving.tls.is_some() { "https" } else { "http" };
    terminal::print(|out| {
        writeln!(
            out,
            "serving {} at {scheme}://{address}",
            printable(&args.mirror.to_string_lossy())
        )?;
        settings(out, &host, &format!("{scheme}://{host}"), &images)
    })?;
    server.run(stop).await;
    Ok(Output::Text(String::new()))
}

fn settings(out: &mut dyn Write, host: &str, url: &str, images: &[Reference]) -> io::Result<()> {
    writeln!(out, "\nkubesum:    --from {url}")?;
    if images.is_empty() {
        return Ok(());
    }
    writeln!(out, "kubeadm:    --image-repository {host}")?;
    let pauses: BTreeSet<_> =
        images.iter().filter(|image| image.repository() == "pause").map(Reference::tag).collect();
    let pauses: Vec<_> = pauses.iter().map(|tag| format!("{host}/pause:{tag}")).collect();
    if !pauses.is_empty() {
        writeln!(out, "containerd: the sandbox image is {}", pauses.join(" or "))?;
    }
    writeln!(out, "containerd: with config_path = \"/etc/containerd/certs.d\", these files")?;
    for registry in images.iter().map(Reference::registry).chain([host]).collect::<BTreeSet<_>>() {
        writeln!(out, "  /etc/containerd/certs.d/{registry}/hosts.toml")?;
    }
    writeln!(
        out,
        "each hold\n  server = \"{url}\"\n  [host.\"{url}\"]\n  capabilities = [\"pull\", \"resolve\"]"
    )
}
