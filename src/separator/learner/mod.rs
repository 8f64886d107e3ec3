//! Runs the stages in turn on live audio, and turns what was learnt into filters and reports.

pub mod budget;
pub mod listener;
mod probe;
mod schedule;

use super::fir::{Taps, at_input_rate, fit};
use super::history::{BlockWeights, SpectrumCache};
use super::input::downsampling::Downsampler;
use super::input::stage::{BLOCK_FRAMES, InputBlock, InputStage};
use super::iva::{Problem, Solution, window_for};
use super::renderer::Filters;
use super::report::Report;
use super::settings::{Effort, Error, Settings, whole_frames};
use super::talkers::{ActivityDetector, Source, unmixable};
use budget::Budget;
use listener::Listener;
use probe::Probe;
use schedule::Schedule;

/// How often the learner looks for work, and reports.
const TICK_SECONDS: f32 = 0.064;
/// With less speech than this, each update starts from the beams: the last one fitted mostly chance.
const AFRESH_SECONDS: f32 = 2.0;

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
    schedule: Schedule,
    cache: SpectrumCache,
    activity: ActivityDetector,
    report: Report,
}

struct Learnt {
    solution: Solution,
    causal: Vec<Taps>,
    probe: Probe,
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
            schedule: Schedule::default(),
            cache: SpectrumCache::default(),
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
        let Listener { history, mics, .. } = &self.listener;
        let sources = unmixable(&self.listener.roster.sources, mics.len());
        self.schedule.count(&sources, history, seconds);
        if self.line_up.1 != *mics {
            // Learning starts over, and must be quick again.
            self.schedule = Schedule::default();
        }
        let slots = sources.iter().map(|source| (source.id, source.slot));
        let line_up = (slots.collect(), mics.clone());
        let has_changed = std::mem::replace(&mut self.line_up, line_up) != self.line_up;
        let filters = if sources.is_empty() || mics.len() < 2 {
            self.learnt = None;
            let slot = sources.first().and_then(|source| source.slot).unwrap_or(0);
            has_changed.then(|| Filters::plain(&self.listener.plan, mics[0], slot))
        } else if has_changed || self.schedule.may_be_due(&self.budget) {
            let weights = BlockWeights::new(history, &sources, self.listener.tracker.gate(), mics);
            let is_due = self.schedule.take_turn(&weights, &self.budget, has_changed);
            is_due.then(|| self.update(&weights))
        } else {
            None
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
        self.listener.dismiss(id);
    }

    /// Changes the effort from the next update on.
    pub fn set_effort(&mut self, effort: Effort) {
        self.budget = Budget::of(effort);
        let history = &mut self.listener.history;
        history.capacity = history.rate.frames(self.budget.history_seconds);
    }

    fn update(&mut self, weights: &BlockWeights) -> Filters {
        let (Listener { plan, history, .. }, budget) = (&self.listener, &self.budget);
        let BlockWeights { sources, mics, .. } = weights;
        let longest = (plan.window as f32 * budget.window_share) as usize;
        let window = window_for(weights.speech, plan.rate, longest);
        let last = self.learnt.take().filter(|l| l.solution.mics == *mics);
        let start;
        let carried = match &last {
            _ if weights.speech < AFRESH_SECONDS => None,
            Some(last) => Some(&last.solution),
            None => {
                start = Solution::start(&mut self.cache, history, weights, window, budget.steps);
                start.as_ref()
            }
        };
        let problem = Problem::new(self.cache.spectra(history, weights, window));
        let mut solution = Solution::improve(carried, &problem, weights, budget.steps);

        let last_taps = |id: u32| {
            let last = last.as_ref()?;
            Some(&last.causal[last.solution.row_of(id)?][..])
        };
        let start = Vec::from_iter(sources.iter().map(|s| last_taps(s.id).unwrap_or_default()));
        let steps = budget.fit_steps * if weights.is_unsettled { 2 } else { 1 };
        let (spectra, lookahead) = (&problem.spectra, plan.learnt_lookahead());
        let causal = fit(spectra, &solution.filters, lookahead, &start, steps);

        let rows = sources
            .iter()
            .zip(at_input_rate(plan, mics, &causal, sources));
        let rows = rows.filter_map(|(source, row)| Some((source.slot?, Some(source.id), row)));
        solution.relax();
        self.learnt = Some(Learnt {
            solution,
            probe: Probe::new(&causal, mics.len()),
            causal,
        });
        Filters::new(plan, mics, rows)
    }

    fn refresh_report(&mut self, sources: &[Source], seconds: f32) {
        let Listener { plan, history, .. } = &self.listener;
        let (frames, now) = (plan.rate.frames(TICK_SECONDS), history.now());
        let powers = match &mut self.learnt {
            Some(Learnt { probe, .. }) => {
                probe.powers(&history.recent, &self.listener.mics, frames)
            }
            None => Vec::new(),
        };
        self.report = Report {
            frame: self.downsampler.frames,
            talkers: self.activity.read(plan, sources, &powers, now, seconds),
            mics: self.listener.judge(self.downsampler.measure()),
        };
    }
}

#[cfg(test)]
mod tests;
