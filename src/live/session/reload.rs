//! Changes the config of a session that is running.

use super::connection::Connection;
use super::{Session, check_recording};
use crate::config::{Config, Endpoint};
use crate::live::devices::{Format, find_input};
use crate::live::error::Error;
use crate::live::pipeline::Command;
use crate::live::pipeline::link::LearnerCommand;
use crate::live::status::Trouble;

/// The keys that a reload can change, by what must be opened again. Any other needs a restart.
const INPUT_KEYS: [&str; 10] = [
    "input",
    "array",
    "channels",
    "rate",
    "mics",
    "positions_mm",
    "buffer_ms",
    "talkers",
    "slots",
    "delay",
];
const OUTPUT_KEYS: [&str; 6] = [
    "output",
    "output_channels",
    "output_rate",
    "buffer_ms",
    "margin_ms",
    "feedback_guard",
];
const CONTROL_KEYS: [&str; 6] = [
    "suppress",
    "effort",
    "gain_db",
    "slot",
    "record",
    "record_mics",
];

impl Session {
    /// Changes to another config, and keeps what was learnt if the mics and slots stay the same.
    /// After an error the old config is still in force.
    pub fn reload(&mut self, config: Config) -> Result<(), Error> {
        let config = config.with_home();
        config.validate()?;
        let changed = config.differences(&self.config);
        let touches = |keys: &[&str]| changed.iter().any(|key| keys.contains(key));
        if let Some(key) = changed.iter().find(|key| !self.can_change(key, &config)) {
            return Err(Error::Refused(format!("changing `{key}` needs a restart")));
        }
        let other_device = touches(&["input", "array"]);
        if self.source.is_none() && (touches(&INPUT_KEYS) || touches(&["slot"])) {
            let pin = self.input.pin.as_ref().filter(|_| !other_device);
            match find_input(&config, pin) {
                Ok((Format { port, .. }, array, _)) => {
                    drop(config.settings(array, port.channels, port.rate_hz)?)
                }
                Err(Error::Unavailable(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if touches(&["record", "record_mics"]) {
            check_recording(&config)?;
        }

        let other_output = config.playback() != self.config.playback();
        self.config = config;
        if touches(&INPUT_KEYS) {
            self.input.close();
            self.input.pin.take_if(|_| other_device);
        }
        if other_output || touches(&OUTPUT_KEYS) {
            self.output = Connection::default();
            self.handle.board.warn(Trouble::Output, None);
        }
        self.apply_controls(&changed);
        Ok(())
    }

    fn can_change(&self, key: &str, config: &Config) -> bool {
        let streams = |config: &Config| -> Vec<Endpoint> {
            config
                .outputs()
                .iter()
                .filter(|output| output.is_stream())
                .cloned()
                .collect()
        };
        // A file or a pipe cannot start again, or change its format half way.
        let writes_stream = !streams(&self.config).is_empty();
        match key {
            "output" => streams(config) == streams(&self.config),
            "slot" | "output_rate" => !writes_stream,
            _ if INPUT_KEYS.contains(&key) => {
                !writes_stream && self.source.is_none() && config.source().is_device()
            }
            _ => OUTPUT_KEYS.contains(&key) || CONTROL_KEYS.contains(&key),
        }
    }

    /// Passes these keys on. If there is no pipeline for them, the next one starts from the config.
    pub(super) fn apply_controls(&self, keys: &[&str]) {
        let (config, handle) = (&self.config, &self.handle);
        if keys.contains(&"record") || keys.contains(&"record_mics") {
            let on = match keys.contains(&"record") {
                true => config.record.is_some(),
                false => handle.board.lock().controls.record,
            };
            handle.record_to(config.record.clone(), config.record_mics == Some(true));
            handle.set_recording(on);
        }
        for &key in keys {
            let _ = match key {
                "suppress" => handle.send(Command::Suppress {
                    on: config.suppress.unwrap_or_default(),
                }),
                "gain_db" => {
                    let db = config.gain_db.unwrap_or_default();
                    handle.board.lock().controls.mix.master.gain_db = db;
                    handle.send(Command::Gain { slot: None, db })
                }
                "slot" => handle.send(Command::Solo { slot: config.slot }),
                "effort" => handle.board.link().and_then(|link| {
                    link.to_learner(LearnerCommand::Effort(config.effort.unwrap_or_default()))
                }),
                _ => Ok(()),
            };
        }
    }
}
