//! Names as people type them: any letter case, any punctuation, and sometimes wrong.

/// A name that is none of the valid ones.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("unknown {kind} `{given}`: did you mean `{nearest}`? The choices are {choices}")]
pub struct UnknownName {
    kind: &'static str,
    given: String,
    nearest: String,
    choices: String,
}

/// Only the letters and digits of a name, in lower case.
pub(crate) fn squash(name: &str) -> String {
    let kept = name.chars().filter(|c| c.is_alphanumeric());
    kept.flat_map(char::to_lowercase).collect()
}

/// The index of `given` among the `valid` names of some `kind` of thing.
pub(super) fn choose(
    kind: &'static str,
    given: &str,
    valid: &[&str],
) -> Result<usize, UnknownName> {
    let wanted = squash(given);
    let likeness = |name: &str| strsim::jaro_winkler(&wanted, &squash(name));
    let found = valid.iter().position(|name| squash(name) == wanted);
    found.ok_or_else(|| UnknownName {
        kind,
        given: given.escape_debug().to_string(),
        nearest: (valid.iter())
            .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
            .map_or_else(String::new, ToString::to_string),
        choices: valid.join(", "),
    })
}
