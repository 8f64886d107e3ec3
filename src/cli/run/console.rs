//! Standard error: rate-limited logs and, on a terminal, the status line beneath them.

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use parking_lot::Mutex;
use tracing::callsite::Identifier;
use tracing::field::Field;
use tracing::{Event, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::config::{Config, LogFormat, LogLevel};
use crate::live::Status;

/// Each kind of line may come this often at once, and after that once in `REFILL`.
const BURST: u32 = 10;
const REFILL: Duration = Duration::from_secs(30);
/// Where there is no status line, the status is logged once soon after the start and then rarely.
const FIRST_STATUS: Duration = Duration::from_secs(3);
const STATUS_EVERY: Duration = Duration::from_secs(600);

pub struct Console {
    line: ProgressBar,
    next_status: Instant,
    status_every: Duration,
}

impl Console {
    /// Sends the process's logs here.
    pub fn start(config: &Config) -> Self {
        let json = config.log_format == Some(LogFormat::Json);
        let on_terminal = io::stderr().is_terminal() && !json;
        let line = if on_terminal {
            ProgressBar::no_length()
        } else {
            ProgressBar::hidden()
        };
        line.set_style(ProgressStyle::with_template("{wide_msg}").unwrap_or_else(|_| line.style()));
        let above = AboveLine(line.clone());
        let lines = tracing_subscriber::fmt::layer().with_writer(move || above.clone());
        let lines = lines.with_target(false).log_internal_errors(false);
        let lines = match (json, on_terminal) {
            (true, _) => lines.json().flatten_event(true).boxed(),
            (_, true) => lines.without_time().boxed(),
            _ => lines.with_ansi(false).boxed(),
        };
        let level = match config.log_level.unwrap_or_default() {
            LogLevel::Error => LevelFilter::ERROR,
            LogLevel::Warn => LevelFilter::WARN,
            LogLevel::Info => LevelFilter::INFO,
            LogLevel::Debug => LevelFilter::DEBUG,
        };
        let logs = tracing_subscriber::registry()
            .with(lines)
            .with(RateLimit::default())
            .with(level);
        // It fails only if the program that called us has logs of its own, which is as good.
        let _ = tracing::subscriber::set_global_default(logs);
        Self {
            line,
            next_status: Instant::now() + FIRST_STATUS,
            status_every: if level == LevelFilter::DEBUG {
                REFILL
            } else {
                STATUS_EVERY
            },
        }
    }

    pub fn show(&mut self, status: &Status) {
        if !self.line.is_hidden() {
            self.line.set_message(status.to_string());
        } else if Instant::now() >= self.next_status {
            self.next_status = Instant::now() + self.status_every;
            tracing::info!("{status}");
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.line.finish_and_clear();
    }
}

#[derive(Clone)]
struct AboveLine(ProgressBar);

impl Write for AboveLine {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .suspend(|| io::stderr().write_all(bytes))
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// For each place in the code and each `kind` field, the time at which its allowance is whole again.
#[derive(Default)]
struct RateLimit(Mutex<HashMap<(Identifier, String), Instant>>);

impl<S: Subscriber> Layer<S> for RateLimit {
    fn event_enabled(&self, event: &Event<'_>, _: Context<'_, S>) -> bool {
        let mut kind = String::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "kind" {
                kind = format!("{value:?}");
            }
        });
        let (now, mut places) = (Instant::now(), self.0.lock());
        let whole_at = places
            .entry((event.metadata().callsite(), kind))
            .or_insert(now);
        let after = now.max(*whole_at) + REFILL;
        let allowed = after <= now + REFILL * BURST;
        if allowed {
            *whole_at = after;
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_is_cut_short_and_drowns_nothing_else() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = tracing_subscriber::fmt::layer().with_writer(file.reopen().unwrap());
        let logs = tracing_subscriber::registry()
            .with(lines)
            .with(RateLimit::default());
        tracing::subscriber::with_default(logs, || {
            for kind in std::iter::repeat_n("flood", 1000).chain(["other"]) {
                tracing::warn!(kind, "trouble");
            }
        });
        let text = std::fs::read_to_string(file.path()).unwrap();
        assert_eq!(text.matches("flood").count(), BURST as usize);
        assert_eq!(text.matches("other").count(), 1);
    }
}
