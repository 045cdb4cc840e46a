//! Addresses as users type them. Paths are printed as they are, so no secret may pass for one.

use std::path::Path;

use kubesum::{Address, Location, NamedImage, has_secret, redact};

use crate::outcome::{Failure, Result};

/// The flags that take an address. Each has a variable too.
const FLAGS: [&str; 5] = ["from", "changelog", "upstream", "image-digests", "companion-digests"];

/// Runs before the flags are parsed, since their errors and all later ones repeat what was typed.
pub fn refuse_misplaced() -> Result<()> {
    let words: Vec<_> =
        std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
    let typed = words.windows(2).map(|pair| {
        match pair[1].split_once('=').filter(|_| pair[1].starts_with("--")) {
            Some((flag, value)) => (flag.to_owned(), value.to_owned()),
            // A value that begins with a dash is taken for a flag.
            None => (
                if pair[1].starts_with('-') { String::new() } else { pair[0].clone() },
                pair[1].clone(),
            ),
        }
    });
    let variables = std::env::vars_os().filter_map(|(name, value)| {
        let flag = name
            .to_str()?
            .strip_prefix("KUBESUM_")
            .filter(|name| *name != "TOKEN")?
            .to_lowercase()
            .replace('_', "-");
        Some((format!("--{flag}"), value.to_string_lossy().into_owned()))
    });
    let takes_address =
        |flag: &str| flag.strip_prefix("--").is_some_and(|flag| FLAGS.contains(&flag));
    // No path may be a URL, so one among the words of `push` is its target or an error.
    let is_push =
        words.iter().skip(1).find(|word| !word.starts_with('-')).is_some_and(|word| word == "push");
    let is_in_place = |flag: &str, value: &str| {
        takes_address(flag)
            || value.parse::<NamedImage>().is_ok()
            || (is_push && value.starts_with("http") && value.parse::<Address>().is_ok())
    };
    match typed.chain(variables).find(|(flag, value)| is_secret(value) && !is_in_place(flag, value))
    {
        None => Ok(()),
        Some((_, value)) => Err(Failure::usage(format!(
            "`{}` seems to be an address with a secret, and stands where no address belongs",
            redact(&value.replace('\n', " "))
        ))
        .with_hint(
            "--from, --changelog, --upstream, --image-digests and --companion-digests take \
             addresses, and so does `push` after https://. If it is a path, begin it with ./",
        )),
    }
}

pub fn location(text: &str) -> Result<Location> {
    if !text.contains("://") && Path::new(text).exists() {
        Ok(Location::Path(text.into()))
    } else {
        Ok(text.parse()?)
    }
}

/// A variable cannot be repeated, so commas part its values. A password or a signature may hold
/// commas too, so only the plain start of a location ends a URL.
pub fn at_commas(list: &str) -> Result<Vec<String>> {
    let starts_url = |piece: &str| {
        ["http://", "https://", "file://"].iter().any(|start| piece.starts_with(start))
    };
    let pieces: Vec<_> = list.split(',').map(str::trim).collect();
    let mut values = Vec::<String>::new();
    for (index, piece) in pieces.iter().enumerate() {
        let rest = || {
            std::iter::once(piece)
                .chain(pieces[index + 1..].iter().take_while(|piece| !starts_url(piece)))
        };
        let starts_path = ["/", "./", "../"].iter().any(|start| piece.starts_with(start));
        match values.last_mut() {
            Some(last) if !starts_url(piece) => {
                let is_in_password = last.contains(':') && rest().any(|piece| piece.contains('@'));
                if is_in_password || (!starts_path && (last.contains("://") || last.contains('?')))
                {
                    *last += &format!(",{piece}");
                } else if last.contains('?') && piece.starts_with('/') {
                    return Err(Failure::usage("in a variable, `,/` after a URL's query may begin a path or belong to the query")
                        .with_hint("write the path as file:///PATH, or the comma as %2C"));
                } else {
                    values.push((*piece).to_owned());
                }
            }
            _ => values.push((*piece).to_owned()),
        }
    }
    Ok(values)
}

fn is_secret(text: &str) -> bool {
    has_secret(text) && !Path::new(text).exists()
}
