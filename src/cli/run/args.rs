//! The flags of `unbabble run`. Each is the config key of the same name.

use std::path::PathBuf;

use crate::cli::{Failure, SeparationArgs};
use crate::config::{Config, Listen, LogFormat, LogLevel, PcmFormat};

#[derive(Clone, clap::Args)]
pub struct Args {
    /// A TOML file of settings, read again on SIGHUP. Flags override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// A device (its id or part of its name), a WAV or FLAC file, or - for raw PCM [default: a known array]
    #[arg(long, value_name = "X", help_heading = "Input")]
    input: Option<String>,
    /// Channels in the input, microphones or not [default: the array's or the device's]
    #[arg(long, value_name = "N", help_heading = "Input")]
    channels: Option<usize>,
    /// The input's sample rate [default: the array's or the device's]
    #[arg(long, value_name = "HZ", help_heading = "Input")]
    rate: Option<u32>,
    /// The samples on standard input [default: s16le]
    #[arg(
        long,
        value_name = "FORMAT",
        ignore_case = true,
        help_heading = "Input"
    )]
    input_format: Option<PcmFormat>,
    /// The block to ask devices for [default: 11]
    #[arg(long, value_name = "MS", help_heading = "Input")]
    buffer_ms: Option<f32>,

    /// A device, a new .wav file, - for raw PCM, default or none; give it again for more
    /// [default: default, or none with --record]
    #[arg(long, value_name = "X", help_heading = "Output")]
    output: Option<Vec<String>>,
    /// Give out this slot alone, counted from 0
    #[arg(long, value_name = "N", help_heading = "Output")]
    slot: Option<usize>,
    /// Channels of the playback device [default: the device's]
    #[arg(long, value_name = "N", help_heading = "Output")]
    output_channels: Option<usize>,
    /// The outputs' sample rate [default: the device's, or the input's]
    #[arg(long, value_name = "HZ", help_heading = "Output")]
    output_rate: Option<u32>,
    /// The samples on standard output [default: s16le]
    #[arg(
        long,
        value_name = "FORMAT",
        ignore_case = true,
        help_heading = "Output"
    )]
    output_format: Option<PcmFormat>,
    /// The playback device's gain [default: 0]
    #[arg(
        long,
        value_name = "DB",
        allow_negative_numbers = true,
        help_heading = "Output"
    )]
    gain_db: Option<f32>,
    /// Time that playback allows for late audio [default: half a block]
    #[arg(long, value_name = "MS", help_heading = "Output")]
    margin_ms: Option<f32>,
    /// Turn playback down if it howls, and ignore its echo [default: true]
    #[arg(
        long,
        value_name = "true|false",
        hide_possible_values = true,
        help_heading = "Output"
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    feedback_guard: Option<bool>,
    /// Record a file for each talker into this folder
    #[arg(long, value_name = "DIR", help_heading = "Output")]
    record: Option<PathBuf>,
    /// Record the raw microphones too
    #[arg(
        long,
        value_name = "true|false",
        hide_possible_values = true,
        help_heading = "Output"
    )]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    record_mics: Option<bool>,

    /// Add who speaks when to this file as JSON lines; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Watching")]
    report: Option<PathBuf>,
    /// Serve the page and the status over HTTP; a bare port means loopback
    #[arg(long, value_name = "ADDR", help_heading = "Watching")]
    listen: Option<Listen>,
    /// The secret that HTTP clients must show [default: a random one, kept in ~/.local/state/unbabble/token]
    #[arg(long, help_heading = "Watching")]
    token: Option<String>,
    /// How to write logs to standard error [default: text]
    #[arg(
        long,
        value_name = "FORMAT",
        ignore_case = true,
        help_heading = "Watching"
    )]
    log_format: Option<LogFormat>,
    /// The least severe logs to write [default: info]
    #[arg(
        long,
        value_name = "LEVEL",
        ignore_case = true,
        help_heading = "Watching"
    )]
    log_level: Option<LogLevel>,

    /// Make each of the learner's updates take N times as long
    #[arg(long, value_name = "N", hide = true, default_value_t = 1)]
    pub slow_learner: u32,

    #[command(flatten)]
    separation: SeparationArgs,
}

impl Args {
    /// The config file as it is now, overridden by the flags.
    pub fn config(&self) -> Result<Config, Failure> {
        let flags = self.clone();
        let separation = flags.separation;
        let flags = Config {
            input: flags.input.map(Into::into),
            array: separation.array,
            channels: flags.channels,
            rate: flags.rate,
            mics: separation.mics,
            positions_mm: None,
            input_format: flags.input_format,
            buffer_ms: flags.buffer_ms,
            margin_ms: flags.margin_ms,
            talkers: separation.talkers,
            slots: separation.slots,
            suppress: separation.suppress,
            delay: separation.delay,
            effort: separation.effort,
            output: flags
                .output
                .map(|outputs| outputs.into_iter().map(Into::into).collect()),
            output_channels: flags.output_channels,
            output_rate: flags.output_rate,
            output_format: flags.output_format,
            slot: flags.slot,
            gain_db: flags.gain_db,
            feedback_guard: flags.feedback_guard,
            record: flags.record,
            record_mics: flags.record_mics,
            report: flags.report,
            listen: flags.listen,
            token: flags.token,
            log_format: flags.log_format,
            log_level: flags.log_level,
        };
        match &self.config {
            Some(path) => Config::load(path, flags).map_err(Failure::usage),
            None => flags.validate().map(|()| flags).map_err(Failure::usage),
        }
    }
}
