//! Which of the page's errors are the pack's, and where in the pack they are.

use std::path::PathBuf;

use serde::Deserialize;

use crate::problem::Problem;

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Thrown {
    pub message: String,
    pub stack: String,
}

/// What the page has noted since it was last asked.
#[derive(Debug, Default, Deserialize)]
pub struct Console {
    pub errors: Vec<Thrown>,
    pub lines: Vec<String>,
}

/// The pack's JavaScript.
#[derive(Clone, Debug, Default)]
pub struct Web {
    pub pack: PathBuf,
    /// Each `/extensions/<name>` of the pack, with its folder from the pack's top.
    pub folders: Vec<(String, String)>,
}

impl Web {
    pub fn names(&self) -> Vec<&str> {
        self.folders.iter().map(|(name, _)| name.as_str()).collect()
    }

    /// One finding for each distinct error that passed through the pack's code.
    pub fn problems(&self, errors: &[Thrown]) -> Vec<Problem> {
        let mut placed: Vec<_> = errors
            .iter()
            .filter_map(|error| Some((error, self.place(&error.stack)?)))
            .collect();
        // A syntax error comes twice, and only once with its line.
        let exact: Vec<_> = placed
            .iter()
            .filter(|(_, place)| place.1.is_some())
            .map(|(error, _)| &error.message)
            .collect();
        placed.retain(|(error, place)| place.1.is_some() || !exact.contains(&&error.message));
        let mut seen = std::collections::HashSet::new();
        placed.retain(|(error, place)| seen.insert((&error.message, place.clone())));
        let problem = |(error, (file, line)): (&Thrown, (String, _))| {
            Problem::error(
                "comfy::browser::javascript_threw",
                format!("the pack's JavaScript threw {}", error.message),
            )
            .at(&self.pack, &file, line)
            .detail(&error.stack.lines().take(8).collect::<Vec<_>>().join("\n"))
            .help("the frontend only logs this, and goes on without that part of the pack")
        };
        placed.into_iter().map(problem).collect()
    }

    /// The innermost place of the pack in a stack, whose frames end in `URL:line:column`.
    pub fn place(&self, stack: &str) -> Option<(String, Option<usize>)> {
        stack.lines().find_map(|frame| {
            let url = decoded(frame.split_once("/extensions/")?.1.trim_end_matches(')'));
            let (name, rest) = url.split_once('/')?;
            let (_, folder) = self.folders.iter().find(|(known, _)| known == name)?;
            let mut parts = rest.split(':');
            let file = parts.next()?.split(['?', '\'']).next()?;
            let file = if folder.is_empty() {
                file.to_owned()
            } else {
                format!("{folder}/{file}")
            };
            Some((
                file,
                parts
                    .next()
                    .and_then(|line| line.parse().ok())
                    .filter(|line| *line > 0),
            ))
        })
    }
}

/// Undoes a URL's percent escapes.
pub fn decoded(url: &str) -> String {
    let mut parts = url.split('%');
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        let byte = part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend(&part.as_bytes()[if byte.is_some() { 2 } else { 0 }..]);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_packs_errors_count_each_once_and_at_its_best_place() {
        let web = Web {
            pack: "none".into(),
            folders: vec![("my café".into(), "web".into())],
        };
        let thrown = |message: &str, stack: &str| Thrown {
            message: message.into(),
            stack: stack.into(),
        };
        let url = "http://127.0.0.1:1/extensions/my%20caf%C3%A9/a/b.js";
        let problems = web.problems(&[
            thrown("core", "at http://127.0.0.1:1/extensions/core/x.js:1:1"),
            thrown("syntax", url),
            thrown("syntax", &format!("{url}:3")),
            thrown(
                "syntax",
                &format!("at f (http://127.0.0.1:1/assets/i.js:1:2)\nat g ({url}:3:9)"),
            ),
        ]);
        assert_eq!(problems.len(), 1);
        assert_eq!(
            web.place(&format!("at g ({url}:3:9)")),
            Some(("web/a/b.js".into(), Some(3)))
        );
    }
}
