//! Reads a config from TOML, and says on which line it is wrong.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::Config;
use super::names::choose;

const LARGEST_BYTES: u64 = 1 << 20;

/// A config file that cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub struct FileError {
    path: PathBuf,
    /// Its number from 1, and its text.
    line: Option<(usize, String)>,
    reason: String,
}

impl Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, reason) = (self.path.display(), &self.reason);
        match &self.line {
            Some((number, text)) => write!(f, "{path}, line {number}: {reason}\n    {text}"),
            None => write!(f, "{path}: {reason}"),
        }
    }
}

/// What is wrong, and at which byte.
type Fault = (Option<usize>, String);

impl Config {
    /// Reads a file, lets `flags` override it, and validates the result.
    pub fn load(path: &Path, flags: Self) -> Result<Self, FileError> {
        let error = |line: Option<(usize, &str)>, reason: String| FileError {
            path: path.to_owned(),
            line: line.map(|(number, text)| (number, shown(text, &reason))),
            reason,
        };
        let mut bytes = Vec::new();
        let read =
            File::open(path).and_then(|file| file.take(LARGEST_BYTES + 1).read_to_end(&mut bytes));
        if read.map_err(|cause| error(None, cause.to_string()))? as u64 > LARGEST_BYTES {
            return Err(error(
                None,
                "it is over 1 MB, so it is no config file".into(),
            ));
        }
        let text = String::from_utf8(bytes)
            .map_err(|_| error(None, "it is not UTF-8 text: save it as UTF-8".into()))?;
        parse(&text, flags).map_err(|(at, reason)| error(at.map(|at| line_at(&text, at)), reason))
    }
}

fn line_at(text: &str, at: usize) -> (usize, &str) {
    let index = text.bytes().take(at).filter(|&byte| byte == b'\n').count();
    (
        index + 1,
        text.lines().nth(index).unwrap_or_default().trim(),
    )
}

/// Errors go into logs, which others read.
fn shown(line: &str, reason: &str) -> String {
    match line.to_lowercase().contains("token") || reason.contains("mean `token`") {
        true => "(not shown, for it may hold the token)".into(),
        false => line.chars().filter(|c| !c.is_control()).take(200).collect(),
    }
}

fn parse(text: &str, flags: Config) -> Result<Config, Fault> {
    let fault = |error: toml::de::Error| {
        (
            error.span().map(|span| span.start),
            error.message().to_owned(),
        )
    };
    let written = DeTable::parse(text).map_err(|error| {
        let (at, reason) = fault(error);
        let line = at.map(|at| line_at(text, at).1).unwrap_or_default();
        match line.contains(['\u{a0}', '“', '”', '‘', '’']) {
            true => (
                at,
                format!("{reason}. Retype the line: it has curly quotes or a no-break space"),
            ),
            false => (at, reason),
        }
    })?;
    let mut table = Spanned::new(written.span(), DeTable::new());
    let mut entries: Vec<_> = written.into_inner().into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);

    let mut places = BTreeMap::new();
    for (key, value) in entries {
        let at = key.span().start;
        if matches!(value.get_ref(), DeValue::Table(_)) {
            let advice =
                "there are no sections: write each key at the top level, as in `input = \"UMA16\"`";
            return Err((Some(at), advice.into()));
        }
        let index = choose("key", key.get_ref(), Config::KEYS);
        let name = Config::KEYS[index.map_err(|error| (Some(at), error.to_string()))?];
        if places.insert(name, at).is_some() {
            return Err((Some(at), format!("`{name}` is set twice")));
        } else if name == "token" && !value.get_ref().is_str() {
            // Serde's message would quote it.
            return Err((Some(at), "`token` must be text in quotes".into()));
        }
        table
            .get_mut()
            .insert(Spanned::new(key.span(), name.into()), value);
    }
    let file = Config::deserialize(Deserializer::from(table)).map_err(|error| {
        let (at, reason) = fault(error);
        (at, in_plain_words(&reason))
    })?;

    let overridden = flags.differences(&Config::default());
    let config = flags.or(file);
    config.validate().map_err(|invalid| {
        let at = places
            .get(invalid.key)
            .filter(|_| !overridden.contains(&invalid.key));
        (at.copied(), invalid.to_string())
    })?;
    Ok(config)
}

/// Serde names Rust's types.
fn in_plain_words(reason: &str) -> String {
    const WORDS: [(&str, &str); 6] = [
        ("usize", "a whole number, 0 or more"),
        ("u32", "a whole number, 0 or more"),
        ("f32", "a number"),
        ("a sequence", "a list such as [1, 2]"),
        ("a boolean", "true or false, without quotes"),
        ("a string", "text in quotes"),
    ];
    let plain = |(rust, plain)| Some(format!("{}{plain}", reason.strip_suffix(rust)?));
    WORDS
        .into_iter()
        .find_map(plain)
        .unwrap_or_else(|| reason.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Endpoint;
    use crate::separator::Effort;

    #[test]
    fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
        let clean = "array = \"uma-8\"\neffort = \"low\"\nrecord_mics = true\noutput = \"-\"\ndelay = 2.0\n";
        let saved = "\u{feff}Array = 'uma-8'\r\nEFFORT = \"Low\"\r\n\r\nRecord-Mics=true\r\noutput = [\"-\"]\r\ndelay = 2";
        let config = parse(clean, Config::default()).unwrap();
        assert_eq!(config.effort, Some(Effort::Low));
        assert_eq!(config.outputs(), [Endpoint::Pipe]);
        assert_eq!(parse(saved, Config::default()), Ok(config));
    }

    #[test]
    fn every_mistake_gets_its_line_and_its_fix() {
        for (mistake, advice) in [
            ("talkres = 2", "did you mean `talkers`"),
            ("effort = \"hihg\"", "did you mean `high`"),
            ("array = \"uma9\"", "did you mean `uma-8`"),
            ("talkers = \"two\"", "expected a whole number"),
            ("talkers = 7", "can separate 1 to 6 talkers"),
            ("mics = [1, 6]", "no channel 6"),
            ("mics = [1, 1]", "named twice"),
            ("mics = \"1,2\"", "a list such as"),
            ("rate = 16", "8000 to 96000"),
            ("delay = nan", "0 to 10 seconds"),
            ("slot = 4", "0 to 3"),
            ("listen = 99999", "give a port"),
            ("output = \"a.mp3\"", "end in .wav"),
            ("positions_mm = [[0, 1]]", "need 6 finite positions"),
            ("[input]", "no sections"),
            ("Channels = 6", "set twice"),
            ("input = array", "quoted"),
            ("input = “array”", "curly quotes"),
            ("rate =\u{a0}16000", "no-break space"),
        ] {
            let text = format!("# é\r\nchannels = 6\r\n{mistake}\r\n");
            let (at, reason) = parse(&text, Config::default()).unwrap_err();
            assert_eq!(line_at(&text, at.unwrap()), (3, mistake));
            assert!(reason.contains(advice), "{mistake}: {reason}");
        }
    }

    #[test]
    fn a_mistake_in_the_token_gets_its_fix_and_does_not_show_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (mistake, advice) in [
            ("token = 73519046", "text in quotes"),
            ("tokn = \"73519046\"", "did you mean `token`"),
            ("token = “73519046”", "curly quotes"),
        ] {
            std::fs::write(&file, mistake).unwrap();
            let error = Config::load(file.path(), Config::default()).unwrap_err();
            let error = error.to_string();
            assert!(error.contains(advice), "{error}");
            assert!(!error.contains("73519046"), "{error}");
        }
    }

    #[test]
    fn flags_override_the_file() {
        let flags = Config {
            talkers: Some(2),
            suppress: Some(false),
            ..Config::default()
        };
        let config = parse("slots = 3\nsuppress = true\nrate = 16000", flags).unwrap();
        assert_eq!((config.talkers, config.slots), (Some(2), None));
        assert_eq!((config.suppress, config.rate), (Some(false), Some(16_000)));
    }

    #[test]
    fn every_example_loads() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("configs");
        let paths = folder
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let examples = paths.filter(|path| path.extension().is_some_and(|e| e == "toml"));
        let examples: Vec<_> = examples.collect();
        assert!(examples.len() >= 3);
        for path in examples {
            Config::load(&path, Config::default()).unwrap();
        }
    }
}
