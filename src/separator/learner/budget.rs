//! What each level of effort buys.

use crate::separator::settings::Effort;

pub struct Budget {
    /// The speech that is remembered.
    pub history_seconds: f32,
    /// The longest window, as a share of the plan's.
    pub window_share: f32,
    /// An update waits for this much new speech from someone,
    pub least_seconds: f32,
    /// and for this share of what is known of them.
    pub growth: f32,
    /// Natural-gradient steps in an update.
    pub steps: usize,
    /// Conjugate-gradient steps in a causal fit, and twice as many while someone is new.
    pub fit_steps: usize,
}

impl Budget {
    pub fn of(effort: Effort) -> Self {
        let (history_seconds, window_share, least_seconds, growth, steps, fit_steps) = match effort
        {
            Effort::Low => (12.0, 0.5, 0.7, 0.35, 3, 7),
            Effort::Normal => (30.0, 1.0, 0.3, 0.16, 4, 17),
            Effort::High => (45.0, 1.0, 0.19, 0.06, 8, 34),
        };
        Self {
            history_seconds,
            window_share,
            least_seconds,
            growth,
            steps,
            fit_steps,
        }
    }
}
