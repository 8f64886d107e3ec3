//! Paths as people type them, where no shell is there to expand them.

use std::path::{Path, PathBuf};

use super::keys::Config;
use super::values::Endpoint;

const HOME_NAMES: [&str; 4] = ["~", "$HOME", "${HOME}", "%USERPROFILE%"];

impl Config {
    /// With the home folder in place of a `~` or `$HOME` that a path starts with.
    pub(crate) fn with_home(mut self) -> Self {
        for path in self.paths() {
            let rest = HOME_NAMES
                .iter()
                .find_map(|name| path.strip_prefix(name).ok());
            if let Some((home, rest)) = std::env::home_dir().zip(rest) {
                *path = home.join(rest);
            }
        }
        self
    }

    /// What is valid, but unlikely to do what was meant.
    pub(crate) fn cautions(&self) -> impl Iterator<Item = String> {
        let mut expanded = self.clone().with_home();
        let is_for_a_shell = |path: &Path| path.to_string_lossy().starts_with(['~', '$', '%']);
        let literal = expanded.paths().filter(|path| is_for_a_shell(path));
        let mut cautions = Vec::from_iter(literal.map(|path| {
            format!(
                "{path:?} is taken as it stands, from the working folder: only `~/` is expanded"
            )
        }));
        if self.record_mics == Some(true) && self.record.is_none() {
            let fix = "give `record` a folder, or start a recording from the page";
            cautions.push(format!("`record_mics` records nothing by itself: {fix}"));
        }
        cautions.into_iter()
    }

    fn paths(&mut self) -> impl Iterator<Item = &mut PathBuf> {
        let endpoints = self
            .input
            .iter_mut()
            .chain(self.output.iter_mut().flatten());
        let files = endpoints.filter_map(|endpoint| match endpoint {
            Endpoint::File(path) => Some(path),
            _ => None,
        });
        files.chain(&mut self.record).chain(&mut self.report)
    }
}
