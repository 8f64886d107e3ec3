//! Applies the learner's filters. After `new` it never allocates, frees, locks or waits.

mod fade;
mod filters;
mod post_filter;

pub use filters::Filters;
pub(super) use post_filter::PostFilter;

use crate::dsp::condition::Conditioner;
use crate::dsp::convolver::{Convolver, Tails};
use crate::separator::plan::Plan;
use crate::separator::settings::{Error, Settings, expect_frames, whole_frames};
use fade::cross_fade;

/// Long enough that no change of filters is heard as a click.
const FADE_SECONDS: f32 = 0.02;

/// Turns mics into talkers with the filters that it is given.
pub struct Renderer {
    plan: Plan,
    conditioner: Conditioner,
    /// Each mic's held-back audio, and where in it the oldest frame is.
    held: (Vec<Vec<f32>>, usize),
    convolver: Convolver,
    current: (Filters, Tails),
    /// What is fading out, or has done.
    previous: (Option<Filters>, Tails),
    /// Filters that wait for a fade to end.
    next: Option<Filters>,
    /// Always empty while `next` is not, so nothing is ever dropped here.
    spent: Option<Filters>,
    fade_frames: usize,
    fade_left: usize,
    fading: Vec<f32>,
    post_filter: PostFilter,
}

impl Renderer {
    /// Until filters are installed, the first slot carries the first mic.
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        settings.validate()?;
        let plan = Plan::new(settings);
        let (layout, rate_hz) = (plan.layout(), settings.rate_hz as f32);
        let held_frames = (settings.delay_seconds * rate_hz).round() as usize;
        Ok(Self {
            conditioner: Conditioner::new(plan.channels, settings.rate_hz),
            held: (vec![vec![0.0; held_frames]; layout.inputs], 0),
            convolver: Convolver::new(layout),
            current: (Filters::plain(&plan, 0, 0), Tails::new(layout)),
            previous: (None, Tails::new(layout)),
            next: None,
            spent: None,
            fade_frames: (FADE_SECONDS * rate_hz) as usize,
            fade_left: 0,
            fading: vec![0.0; layout.head * plan.slots],
            post_filter: PostFilter::new(plan.slots, settings.rate_hz, settings.suppress),
            plan,
        })
    }

    /// Takes any number of frames and writes as many, `delay_frames` late. Output may pass full scale.
    pub fn process(&mut self, mics: &[f32], slots: &mut [f32]) -> Result<(), Error> {
        let (channels, slot_count) = (self.plan.channels, self.plan.slots);
        let total = whole_frames(mics, channels)?;
        expect_frames(slots, slot_count, total)?;
        let mut done = 0;
        while done < total {
            self.start_fade();
            let mut frames = self.convolver.vacancy(0).len().min(total - done);
            if self.fade_left > 0 {
                frames = frames.min(self.fade_left);
            }
            self.take_in(&mics[done * channels..][..frames * channels], frames);
            self.render(
                &mut slots[done * slot_count..][..frames * slot_count],
                frames,
            );
            done += frames;
        }
        self.post_filter.process(slots);
        Ok(())
    }

    /// Fades to new filters, and hands back a spent set, if there is one, to be freed elsewhere.
    ///
    /// Filters that were learnt under settings of another shape are handed straight back.
    pub fn install(&mut self, filters: Filters) -> Option<Filters> {
        if filters.kernel().layout != self.current.0.kernel().layout {
            return Some(filters);
        }
        self.next.replace(filters).or_else(|| self.spent.take())
    }

    /// How late the output is: the look-ahead, the post-filter if it is on, and `delay_seconds`.
    pub fn delay_frames(&self) -> usize {
        self.plan.lookahead_frames + self.post_filter.delay_frames() + self.held.0[0].len()
    }

    /// The frames that must arrive before any is rendered: one, since the first taps are applied directly.
    pub fn block_frames(&self) -> usize {
        1
    }

    /// Fades the post-filter in or out, which changes `delay_frames`.
    pub fn set_suppress(&mut self, on: bool) {
        self.post_filter.switch(on);
    }

    fn start_fade(&mut self) {
        if self.fade_left == 0
            && let Some(next) = self.next.take()
        {
            self.spent = self
                .previous
                .0
                .replace(std::mem::replace(&mut self.current.0, next));
            std::mem::swap(&mut self.current.1, &mut self.previous.1);
            self.convolver
                .prepare(self.current.0.kernel(), &mut self.current.1, 2);
            self.fade_left = self.fade_frames;
        }
    }

    fn take_in(&mut self, mics: &[f32], frames: usize) {
        let (lines, oldest) = &mut self.held;
        self.conditioner.process(mics);
        for (input, (&channel, line)) in self.plan.mics.iter().zip(lines.iter_mut()).enumerate() {
            let vacancy = &mut self.convolver.vacancy(input)[..frames];
            vacancy
                .iter_mut()
                .zip(self.conditioner.channel(channel))
                .for_each(|(place, sample)| *place = sample);
            for (sample, position) in vacancy
                .iter_mut()
                .zip((*oldest..line.len()).chain((0..line.len()).cycle()))
            {
                std::mem::swap(sample, &mut line[position]);
            }
        }
        *oldest = (*oldest + frames) % lines[0].len().max(1);
    }

    fn render(&mut self, slots: &mut [f32], frames: usize) {
        self.convolver
            .render(self.current.0.kernel(), &self.current.1, slots);
        let fading = self.previous.0.as_ref().filter(|_| self.fade_left > 0);
        if let Some(previous) = fading {
            let old = &mut self.fading[..slots.len()];
            self.convolver
                .render(previous.kernel(), &self.previous.1, old);
            for (new, old) in slots
                .chunks_exact_mut(self.plan.slots)
                .zip(old.chunks_exact(self.plan.slots))
            {
                self.fade_left -= 1;
                cross_fade(new, old, self.fade_left as f32 / self.fade_frames as f32);
            }
        }
        let stale = self.convolver.advance(frames);
        self.convolver
            .prepare(self.current.0.kernel(), &mut self.current.1, stale);
        if let Some(previous) = fading {
            self.convolver
                .prepare(previous.kernel(), &mut self.previous.1, stale);
        }
    }
}
