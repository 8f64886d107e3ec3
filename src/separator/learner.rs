//! Decides when to learn, and turns what was learnt into filters and reports.

use std::collections::BTreeMap;

use super::causal::{Correlations, Taps};
use super::denoise::Denoiser;
use super::filters::{Filters, at_input_rate};
use super::knob;
use super::listener::Listener;
use super::meter::{Activity, Probe, decibels};
use super::report::{Report, Talker};
use super::settings::{Effort, Error, Settings};
use super::solution::{Solution, positions, unmixable};
use super::tracker::Source;
use super::unmixing::Problem;

/// How often the learner looks for work, and reports.
const TICK_SECONDS: f32 = 0.064;
/// A talker is `learning` until this much of their speech is remembered.
const LEARNT_SECONDS: f32 = 3.0;

/// Learns filters from what it hears. It allocates and takes its time: keep it off the audio threads.
pub struct Learner {
    listener: Listener,
    settings: Settings,
    /// The input frame at which the next tick is due.
    due: u64,
    learnt: Option<Learnt>,
    /// The slots and mics that the last filters were for.
    published: (Vec<(u32, Option<usize>)>, Vec<usize>),
    progress: BTreeMap<u32, Progress>,
    report: Report,
}

struct Learnt {
    solution: Solution,
    causal: Vec<Taps>,
    probe: Probe,
}

/// How one source's learning goes.
#[derive(Default)]
struct Progress {
    /// Seconds of their speech since the last update, and in all.
    fresh: f32,
    total: f32,
    /// Seconds of their speech that counted at the last update.
    evidence: f32,
    activity: Activity,
}

impl Learner {
    /// A learner that knows nobody.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let mut learner = Self {
            listener: Listener::new(settings, knob!("memory", 30.0))?,
            settings: settings.clone(),
            due: 0,
            learnt: None,
            published: (Vec::new(), Vec::new()),
            progress: BTreeMap::new(),
            report: Report::default(),
        };
        learner.published.1 = learner.listener.mics.clone();
        learner.due = learner.tick_frames();
        Ok(learner)
    }

    /// Remembers any number of frames. Hand it all that has arrived before calling `learn`.
    pub fn hear(&mut self, mics: &[f32]) -> Result<(), Error> {
        self.listener.hear(mics)
    }

    /// Frames to hear before `learn` has work to do: 0 when it has, several times a second.
    pub fn frames_until_due(&self) -> usize {
        self.due.saturating_sub(self.listener.frames) as usize
    }

    /// One update, however late. It refreshes the report, and gives filters if they have changed.
    pub fn learn(&mut self) -> Option<Filters> {
        let seconds =
            (self.listener.frames - self.report.frame) as f32 / self.settings.rate_hz as f32;
        self.due = self.listener.frames + self.tick_frames();
        let sources = unmixable(&self.listener);
        self.progress
            .retain(|id, _| sources.iter().any(|source| source.id == *id));
        for source in &sources {
            let progress = self.progress.entry(source.id).or_default();
            let speaking = self.listener.now() - source.heard_at < 0.7 + f64::from(seconds);
            progress.fresh += seconds * f32::from(speaking);
            progress.total += seconds * f32::from(speaking);
        }
        let line_up = (
            sources
                .iter()
                .map(|source| (source.id, source.slot))
                .collect(),
            self.listener.mics.clone(),
        );
        let changed = line_up != self.published;
        self.published = line_up;
        let filters = self.update(&sources, changed);
        self.refresh_report(&sources, seconds);
        filters
    }

    /// The talkers and mics as of the last update.
    pub fn report(&self) -> Report {
        self.report.clone()
    }

    /// Says that input was lost or the device reopened. What was learnt is checked against what comes next.
    pub fn interrupt(&mut self) {
        self.listener.interrupt();
    }

    /// Forgets every talker. Ids are not used again.
    pub fn forget(&mut self) {
        self.listener.forget();
    }

    /// Says that a talker is no person (a loudspeaker): it loses its slot and is kept out of the others.
    pub fn dismiss(&mut self, id: u32) {
        self.listener.tracker.dismiss(id);
    }

    /// Changes the effort from the next update on.
    pub fn set_effort(&mut self, effort: Effort) {
        self.settings.effort = effort;
    }

    fn tick_frames(&self) -> u64 {
        (TICK_SECONDS * self.settings.rate_hz as f32) as u64
    }

    fn update(&mut self, sources: &[Source], changed: bool) -> Option<Filters> {
        let Listener {
            plan,
            memory,
            mics,
            tracker,
            ..
        } = &mut self.listener;
        if sources.is_empty() || mics.len() < 2 {
            self.learnt = None;
            let slot = sources.first().and_then(|source| source.slot).unwrap_or(0);
            return changed.then(|| Filters::plain(plan, mics[0], slot));
        }
        let least = knob!("least", 0.25);
        if !changed
            && self
                .progress
                .values()
                .all(|progress| progress.fresh < least)
        {
            return None;
        }
        let weights = memory.weigh(sources, tracker.gate());
        let (each, all) = memory.evidence(&weights, sources);
        let mut due = changed;
        for (source, frames) in sources.iter().zip(each) {
            let progress = self.progress.entry(source.id).or_default();
            progress.evidence = frames / plan.rate_hz;
            due |= progress.fresh
                >= least.max(knob!("growth", 0.12) * progress.evidence.min(progress.total));
        }
        if !due {
            return None;
        }
        self.progress
            .values_mut()
            .for_each(|progress| progress.fresh = 0.0);
        let window = ((all
            / (knob!("perwin", 14.0) * (mics.len() as f32 / 4.0).powf(knob!("perwinm", 0.0))))
            as usize)
            .max(2)
            .next_power_of_two()
            / 2;
        let window = window.clamp(knob!("minwin", 1024.0) as usize, plan.window);
        let problem = Problem::new(memory.spectra(&weights, window, mics));
        let last = self.learnt.as_ref().map(|learnt| &learnt.solution);
        let afresh = all / plan.rate_hz < knob!("afresh", 2.0);
        let solution = Solution::improve(
            last,
            &problem,
            sources,
            mics,
            afresh,
            knob!("steps", 4.0) as usize,
        );
        let start: Vec<Taps> = match &self.learnt {
            Some(last) if last.solution.mics == *mics => {
                let rows = positions(&solution.ids, &last.solution.ids);
                rows.iter()
                    .map(|&row| last.causal.get(row).cloned().unwrap_or_default())
                    .collect()
            }
            _ => vec![Taps::new(); sources.len()],
        };
        let mut denoiser = Denoiser::new(&solution.filters, knob!("eps", 0.1));
        let correlations = Correlations::new(
            &problem.spectra,
            &mut denoiser,
            sources.len(),
            plan.learnt_lookahead(),
        );
        let causal = correlations.solve(&start, knob!("cg", 20.0) as usize);
        if knob!("trace", 0.0) > 0.0 {
            eprintln!(
                "U {:.2} window {window} evidence {:.1} spectra {}",
                memory.now as f32 / plan.rate_hz,
                all / plan.rate_hz,
                problem.spectra.len()
            );
        }
        let places: Vec<_> = sources.iter().map(|source| &source.place).collect();
        let rows = sources
            .iter()
            .zip(at_input_rate(plan, mics, &causal, &places));
        let filters = Filters::new(
            plan,
            mics,
            rows.filter_map(|(source, row)| Some((source.slot?, row))),
        );
        self.learnt = Some(Learnt {
            solution,
            probe: Probe::new(&causal, mics.len()),
            causal,
        });
        Some(filters)
    }

    fn refresh_report(&mut self, sources: &[Source], seconds: f32) {
        let Listener {
            plan, memory, mics, ..
        } = &self.listener;
        let powers = self
            .learnt
            .as_mut()
            .map(|learnt| learnt.probe.powers(memory.recent(), mics, 1024));
        let levels: Vec<f32> = powers.into_iter().flatten().map(decibels).collect();
        let loudest_db = levels.iter().copied().fold(f32::MIN, f32::max);
        let mut talkers = Vec::new();
        for (source, level_db) in sources.iter().zip(levels) {
            let progress = self.progress.entry(source.id).or_default();
            let onset = self.listener.now() - source.heard_at < f64::from(seconds);
            progress
                .activity
                .update(level_db, loudest_db, onset, seconds);
            talkers.extend(source.slot.map(|slot| Talker {
                id: source.id,
                slot,
                active: progress.activity.is_speaking(),
                level_db,
                azimuth_deg: plan.azimuth_deg(&source.place),
                learning: progress.evidence.min(progress.total) < LEARNT_SECONDS,
            }));
        }
        talkers.sort_by_key(|talker| talker.slot);
        self.report = Report {
            frame: self.listener.frames,
            talkers,
            mics: self.listener.report(),
        };
    }
}
impl Learner {
    #[doc(hidden)]
    pub fn ids(&self) -> u32 {
        self.listener.tracker.last_id()
    }
} // LAB
