//! Changes the config of a session that is running.

use super::{Session, Socket, find_input};
use crate::config::{Config, Endpoint};
use crate::live::devices::Format;
use crate::live::pipeline::learner_thread::LearnerCommand;
use crate::live::{Command, Error, Trouble};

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
        config.validate()?;
        let changed = config.differences(&self.config);
        let touches = |keys: &[&str]| changed.iter().any(|key| keys.contains(key));
        if let Some(key) = changed.iter().find(|key| !self.can_change(key, &config)) {
            return Err(Error::Refused(format!("changing `{key}` needs a restart")));
        }
        let other_device = touches(&["input", "array"]);
        if self.source.is_none() {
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
            self.record(&config)
                .inspect_err(|_| drop(self.record(&self.config)))?;
        }

        let other_output = config.playback() != self.config.playback();
        self.config = config;
        if touches(&INPUT_KEYS) {
            self.input.close();
            self.input.pin.take_if(|_| other_device);
        }
        if other_output || touches(&OUTPUT_KEYS) {
            self.output = Socket::default();
            self.handle.warn(Trouble::Output, None);
        }
        self.handle.board().status.mix.master.gain_db = self.config.gain_db.unwrap_or_default();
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

    fn record(&self, config: &Config) -> Result<(), Error> {
        // A failure of the old recording has been reported already.
        let _ = self.handle.send(Command::Record { on: false });
        self.handle.record_to(
            config.record.clone(),
            config.record_mics.unwrap_or_default(),
        );
        self.handle.send(Command::Record {
            on: config.record.is_some(),
        })
    }

    /// Passes these keys on. If there is no pipeline for them, the next one starts from the config.
    pub(super) fn apply_controls(&self, keys: &[&str]) {
        let (config, handle) = (&self.config, &self.handle);
        for &key in keys {
            let _ = match key {
                "suppress" => handle.send(Command::Suppress {
                    on: config.suppress.unwrap_or_default(),
                }),
                "gain_db" => handle.send(Command::Gain {
                    slot: None,
                    db: config.gain_db.unwrap_or_default(),
                }),
                "slot" => handle.send(Command::Solo { slot: config.slot }),
                "effort" => handle.link().and_then(|link| {
                    link.teach(LearnerCommand::Effort(config.effort.unwrap_or_default()))
                }),
                _ => Ok(()),
            };
        }
    }
}
