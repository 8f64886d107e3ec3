//! Decides when to learn, and turns what was learnt into filters and reports.

pub mod budget;
pub mod listener;
mod probe;

use std::collections::BTreeMap;

use crate::separator::fir::block_toeplitz::Taps;
use crate::separator::fir::fit;
use crate::separator::fir::high_band::at_input_rate;
use crate::separator::history::weights::BlockWeights;
use crate::separator::input::downsampling::Downsampler;
use crate::separator::input::stage::{BLOCK_FRAMES, InputBlock, InputStage};
use crate::separator::iva::steps::Problem;
use crate::separator::iva::update::Solution;
use crate::separator::renderer::Filters;
use crate::separator::report::Report;
use crate::separator::settings::{Effort, Error, Settings, whole_frames};
use crate::separator::talkers::activity::ActivityDetector;
use crate::separator::talkers::tracker::{Source, unmixable};
use budget::Budget;
use listener::Listener;
use probe::Probe;

/// How often the learner looks for work, and reports.
const TICK_SECONDS: f32 = 0.064;
/// Someone is taken to be speaking for this long after an onset.
const SPEAKING_SECONDS: f32 = 0.7;
/// With less speech than this, each update starts from the beams: the last one fitted mostly chance.
const AFRESH_SECONDS: f32 = 2.0;
/// The most new speech that an update waits for.
const LONGEST_REST_SECONDS: f32 = 20.0;

/// Learns filters from what it hears. It allocates and takes its time: keep it off the audio threads.
pub struct Learner {
    /// For audio that has passed no renderer's.
    own_input: Option<InputStage>,
    downsampler: Downsampler,
    downsampled: Vec<Vec<f32>>,
    listener: Listener,
    budget: Budget,
    rate_hz: f32,
    /// The input frame at which the next tick is due.
    due: u64,
    learnt: Option<Learnt>,
    /// The ids with their slots, and the mics, that the last filters were for.
    line_up: (Vec<(u32, Option<usize>)>, Vec<usize>),
    spoken: BTreeMap<u32, Spoken>,
    activity: ActivityDetector,
    report: Report,
}

struct Learnt {
    solution: Solution,
    causal: Vec<Taps>,
    probe: Probe,
}

/// Seconds of one source's speech.
#[derive(Default)]
struct Spoken {
    /// Since the last update.
    fresh: f32,
    /// Since they last moved.
    settled: f32,
}

impl Learner {
    /// A learner that knows nobody.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let listener = Listener::new(settings);
        let mut learner = Self {
            own_input: None,
            downsampler: Downsampler::new(&listener.plan),
            downsampled: vec![Vec::new(); listener.plan.mics.len()],
            line_up: (Vec::new(), listener.mics.clone()),
            listener,
            budget: Budget::of(settings.effort),
            rate_hz: settings.rate_hz as f32,
            due: (TICK_SECONDS * settings.rate_hz as f32) as u64,
            learnt: None,
            spoken: BTreeMap::new(),
            activity: ActivityDetector::default(),
            report: Report::default(),
        };
        learner.set_effort(settings.effort);
        Ok(learner)
    }

    /// Remembers any number of frames. Hand it all that has arrived before calling `learn`.
    pub fn hear(&mut self, mics: &[f32]) -> Result<(), Error> {
        let channels = self.listener.plan.channels;
        whole_frames(mics, channels)?;
        let fresh = || InputStage::new(&self.listener.plan, self.rate_hz as u32);
        let mut input = self.own_input.take().unwrap_or_else(fresh);
        for block in mics.chunks(BLOCK_FRAMES * channels) {
            self.hear_block(input.process(block));
        }
        self.own_input = Some(input);
        Ok(())
    }

    /// Like `hear`, for what has passed the renderer's input stage.
    pub(crate) fn hear_block(&mut self, block: InputBlock) {
        self.downsampled.iter_mut().for_each(Vec::clear);
        self.downsampler.take(block, &mut self.downsampled, &mut []);
        self.listener.hear(&self.downsampled);
    }

    /// Frames to hear before `learn` has work to do: 0 when it has, several times a second.
    pub fn frames_until_due(&self) -> usize {
        self.due.saturating_sub(self.downsampler.frames) as usize
    }

    /// One update, however late. It refreshes the report, and gives filters if they have changed.
    pub fn learn(&mut self) -> Option<Filters> {
        let seconds = (self.downsampler.frames - self.report.frame) as f32 / self.rate_hz;
        self.due = self.downsampler.frames + (TICK_SECONDS * self.rate_hz) as u64;
        let sources = unmixable(&self.listener.tracker.sources, self.listener.mics.len());
        self.count_speech(&sources, seconds);
        let line_up = (
            sources
                .iter()
                .map(|source| (source.id, source.slot))
                .collect(),
            self.listener.mics.clone(),
        );
        if self.line_up.1 != self.listener.mics {
            // Learning starts over, and must be quick again.
            self.spoken.clear();
        }
        let has_changed = std::mem::replace(&mut self.line_up, line_up) != self.line_up;
        let Listener { plan, mics, .. } = &self.listener;
        let filters = if sources.is_empty() || mics.len() < 2 {
            self.learnt = None;
            let slot = sources.first().and_then(|source| source.slot).unwrap_or(0);
            has_changed.then(|| Filters::plain(plan, mics[0], slot))
        } else {
            self.weights_if_due(&sources, has_changed)
                .map(|weights| self.update(&weights))
        };
        self.refresh_report(&sources, seconds);
        filters
    }

    /// The talkers and mics as of the last update.
    pub fn report(&self) -> Report {
        self.report.clone()
    }

    /// Says that the device may have been reopened, with its channels in another order.
    ///
    /// If a stranger speaks before those who are known have been heard again, everyone is forgotten.
    pub fn interrupt(&mut self) {
        self.listener.interrupt();
    }

    /// Forgets every talker. Ids are not used again.
    pub fn forget(&mut self) {
        self.listener.forget();
    }

    /// Says that a talker is no person (a loudspeaker): it loses its slot, and is kept out of the others
    /// while there is a mic to spare for it.
    pub fn dismiss(&mut self, id: u32) {
        self.listener.tracker.dismiss(id);
    }

    /// Changes the effort from the next update on.
    pub fn set_effort(&mut self, effort: Effort) {
        self.budget = Budget::of(effort);
        self.listener
            .history
            .set_capacity(self.listener.plan.frames(self.budget.history_seconds));
    }

    fn count_speech(&mut self, sources: &[Source], seconds: f32) {
        let since = self
            .listener
            .history
            .now
            .saturating_sub(self.listener.plan.frames(SPEAKING_SECONDS + seconds) as u64);
        self.spoken
            .retain(|id, _| sources.iter().any(|source| source.id == *id));
        for source in sources {
            let spoken = self.spoken.entry(source.id).or_default();
            if source.heard_at >= since {
                spoken.fresh += seconds;
                spoken.settled += seconds;
            }
        }
    }

    /// An update is due when someone has said enough that is new, against what is known of them.
    fn weights_if_due(&mut self, sources: &[Source], has_changed: bool) -> Option<BlockWeights> {
        let Budget {
            least_seconds,
            growth,
            history_seconds,
            ..
        } = self.budget;
        if !has_changed
            && self
                .spoken
                .values()
                .all(|spoken| spoken.fresh < least_seconds)
        {
            return None;
        }
        let weights = self.listener.history.weights(
            sources,
            self.listener.tracker.gate(),
            &self.listener.mics,
        );
        // An update costs more with more mics and talkers, and adds no more.
        let growth = growth
            * ((sources.len() * self.listener.mics.len()) as f32 / 8.0)
                .max(1.0)
                .powf(0.15);
        let mut is_due = has_changed;
        for (source, frames) in sources.iter().zip(&weights.evidence) {
            let (spoken, evidence) = (
                self.spoken.entry(source.id).or_default(),
                frames / self.listener.plan.rate_hz,
            );
            // A talker's share of the memory is full, unless they have moved.
            if evidence < 0.3 * history_seconds {
                spoken.settled = spoken.settled.min(evidence);
            }
            is_due |= spoken.fresh
                >= (growth * spoken.settled).clamp(least_seconds, LONGEST_REST_SECONDS);
        }
        is_due.then_some(weights)
    }

    fn update(&mut self, weights: &BlockWeights) -> Filters {
        self.spoken
            .values_mut()
            .for_each(|spoken| spoken.fresh = 0.0);
        let Listener {
            plan,
            history,
            mics,
            ..
        } = &mut self.listener;
        let window = weights.window((plan.window as f32 * self.budget.window_share) as usize);
        let last = self
            .learnt
            .take()
            .filter(|last| last.solution.mics == *mics);
        let is_afresh = weights.speech < AFRESH_SECONDS * plan.rate_hz;
        let start = (last.is_none() && !is_afresh)
            .then(|| Solution::start(history, weights, window, mics, self.budget.steps))
            .flatten();
        let carried = last
            .as_ref()
            .map(|last| &last.solution)
            .filter(|_| !is_afresh)
            .or(start.as_ref());
        let problem = Problem::new(history.spectra(weights, window, mics));
        let mut solution = Solution::improve(carried, &problem, weights, mics, self.budget.steps);

        let last_taps = |id: &u32| {
            let last = last.as_ref()?;
            Some(&last.causal[last.solution.ids.iter().position(|old| old == id)?][..])
        };
        let start: Vec<&[f32]> = solution
            .ids
            .iter()
            .map(|id| last_taps(id).unwrap_or_default())
            .collect();
        let causal = fit::fit(
            &problem.spectra.list,
            &solution.filters,
            plan.learnt_lookahead(),
            &start,
            self.budget.fit_steps * if weights.is_unsettled { 2 } else { 1 },
        );

        let tdoas: Vec<_> = weights.sources.iter().map(|source| &source.tdoa).collect();
        let rows = weights
            .sources
            .iter()
            .zip(at_input_rate(plan, mics, &causal, &tdoas));
        let filters = Filters::new(
            plan,
            mics,
            rows.filter_map(|(source, row)| Some((source.slot?, Some(source.id), row))),
        );
        solution.relax();
        self.learnt = Some(Learnt {
            solution,
            probe: Probe::new(&causal, mics.len()),
            causal,
        });
        filters
    }

    fn refresh_report(&mut self, sources: &[Source], seconds: f32) {
        let Listener {
            plan,
            history,
            mics,
            ..
        } = &self.listener;
        let powers = self
            .learnt
            .as_mut()
            .map(|learnt| learnt.probe.powers(history.recent(), mics));
        self.report = Report {
            frame: self.downsampler.frames,
            talkers: self.activity.read(
                plan,
                sources,
                &powers.unwrap_or_default(),
                history.now,
                seconds,
            ),
            mics: self.listener.judge(self.downsampler.measure()),
        };
    }
}
