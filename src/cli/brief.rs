//! What `-h` shows: the flags of a command's main job, on one screen. `--help` has the rest.

use clap::{Arg, Command};

/// Flags that several commands share and most runs need are named once, for all.
const SHARED: &str = "output kind platform lock help";
const OWN: [(&str, &str); 9] = [
    ("releases", "pre changelog offline format"),
    ("list", "images cves changelog format"),
    ("fetch", "from signatures offline format"),
    ("verify", "release installed sums signatures offline format"),
    ("install", "dry_run from signatures format"),
    ("lock", "binaries images with signatures remove update check"),
    ("mirror", "since no_binaries remove dry_run from offline"),
    ("serve", "listen tls_cert tls_key"),
    ("push", "dry_run ca_file format"),
];

pub fn is_asked_for() -> bool {
    std::env::args_os().any(|word| word == "-h")
}

pub fn of(mut whole: Command) -> Command {
    whole.build();
    let top = whole
        .mut_args(|arg| if arg.is_global_set() { arg.hide(true) } else { arg })
        .after_help("`kubesum COMMAND -h` shows its main flags, and --help all, with examples.");
    top.mut_subcommands(|command| {
        let Some((_, own)) = OWN.into_iter().find(|(name, _)| *name == command.get_name()) else {
            return command;
        };
        let is_shown = |arg: &Arg| {
            arg.is_positional()
                || SHARED.split(' ').chain(own.split(' ')).any(|id| arg.get_id() == id)
        };
        let brief = |arg: Arg| {
            if is_shown(&arg) { arg.help_heading(None) } else { arg.hide(true) }
        };
        command.mut_args(brief).after_help("--help has all flags, and examples.")
    })
}
