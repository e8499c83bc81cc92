//! Addresses of repositories.

/// Whether a source is an address rather than a local path: `scheme://…`, or `host:path`.
pub fn is_url(source: &str) -> bool {
    let is_host = |host: &str| !host.contains(['/', '\\']) && host.chars().count() != 1;
    source.contains("://")
        || source
            .split_once(':')
            .is_some_and(|(host, _)| is_host(host))
}

/// The parts of an address or path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parts<'a> {
    /// Without user or port. Empty for a local path.
    pub host: &'a str,
    /// Without a final `.git` or `/`.
    pub path: &'a str,
}

pub fn parts(source: &str) -> Parts<'_> {
    let (authority, path) = match source.split_once("://") {
        Some((_, rest)) => rest.split_at(rest.find(['/', '?', '#', '\\']).unwrap_or(rest.len())),
        None => source
            .split_once(':')
            .filter(|_| is_url(source))
            .unwrap_or(("", source)),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = match host.rsplit_once(':') {
        Some((host, port)) if port.bytes().all(|byte| byte.is_ascii_digit()) => host,
        _ => host,
    };
    let path = path.trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    Parts {
        host,
        path: if host.is_empty() {
            path
        } else {
            path.trim_start_matches('/')
        },
    }
}

/// The address without what may be secret: user, password, query and fragment.
pub fn redacted(source: &str) -> String {
    let end = source.find(['?', '#']).filter(|_| source.contains("://"));
    without_user(&source[..end.unwrap_or(source.len())])
}

/// The address without its user and password.
pub fn without_user(source: &str) -> String {
    let Some((scheme, rest)) = source.split_once("://") else {
        return source.to_owned();
    };
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    format!(
        "{scheme}://{}{path}",
        authority.rsplit('@').next().unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tells_addresses_from_paths() {
        assert!(
            ["https://a/b", "git@a:b", "box:b", "file:///b"]
                .into_iter()
                .all(is_url)
        );
        assert!(!["../a:b", r"C:\a", "a/b", "."].into_iter().any(is_url));
    }

    #[test]
    fn spellings_of_one_address_have_the_same_parts() {
        for source in [
            "https://u:p@a.org:8/b/c.git/",
            "git@a.org:b/c.git",
            "ssh://a.org/b/c",
        ] {
            assert_eq!(
                parts(source),
                Parts {
                    host: "a.org",
                    path: "b/c"
                }
            );
        }
        assert_eq!(
            redacted("https://u:p@a.org:8/b?token=x"),
            "https://a.org:8/b"
        );
    }
}
