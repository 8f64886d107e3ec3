//! The flags that every separating command shares.

use crate::config::Config;
use crate::separator::Effort;

/// How to separate. Each flag is optional, so that a config file can fill it.
#[derive(clap::Args)]
#[command(next_help_heading = "Separation", about = None, long_about = None)]
pub struct SeparationArgs {
    /// How many people talk [default: count them]
    #[arg(long, value_name = "N")]
    pub talkers: Option<usize>,

    /// Output channels of a live separation that counts the talkers [default: one per mic, 4 at most]
    #[arg(long, value_name = "N", conflicts_with = "talkers")]
    pub slots: Option<usize>,

    /// A known array, for its raw channels and mic positions
    #[arg(long, value_name = "NAME")]
    pub array: Option<String>,

    /// The input channels that are microphones, counted from 0 [default: all, or the array's]
    #[arg(long, value_name = "1,2,3,4", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub mics: Option<Vec<usize>>,

    /// Push other voices and noise further down: for listeners, not for speech recognisers
    #[arg(long, value_name = "true|false", hide_possible_values = true)]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    pub suppress: Option<bool>,

    /// Hold live audio back, so that a newcomer's first words are separated too [default: 0]
    #[arg(long, value_name = "SECONDS", allow_negative_numbers = true)]
    pub delay: Option<f32>,

    /// How much processor time to spend on learning [default: normal]
    #[arg(long, ignore_case = true)]
    pub effort: Option<Effort>,
}

impl SeparationArgs {
    /// A config that sets nothing else.
    pub fn config(&self) -> Config {
        Config {
            talkers: self.talkers,
            slots: self.slots,
            array: self.array.clone(),
            mics: self.mics.clone(),
            suppress: self.suppress,
            delay: self.delay,
            effort: self.effort,
            ..Config::default()
        }
    }
}
