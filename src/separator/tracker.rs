//! Gathers onsets into talkers: counts them, gives them ids and slots, and follows them about.

use super::knob;
use super::onsets::Onset;
use super::place::Place;

/// Someone, or something, that has made speech-like sound at one place.
#[derive(Clone, Debug)]
pub struct Source {
    pub id: u32,
    /// None for a source that is kept out of the outputs.
    pub slot: Option<usize>,
    pub place: Place,
    /// Where they were over the last few seconds of their speech.
    seat: Place,
    /// The evidence behind `place`, which fades with time.
    certainty: f32,
    pub heard_at: f64,
    /// The typical power of their onsets.
    power: f32,
}

pub struct Tracker {
    pub sources: Vec<Source>,
    /// Recent onsets that belong to nobody, with their times.
    strays: Vec<(f64, Onset)>,
    slots: usize,
    /// Whether there is known to be a talker for every slot.
    counted: bool,
    /// The least distance at which two places differ, for a small array.
    resolution: f32,
    last_id: u32,
}

impl Tracker {
    pub fn new(slots: usize, counted: bool, rate_hz: f32) -> Self {
        let resolution = knob!("gate", 19e-6) * rate_hz;
        Self {
            sources: Vec::new(),
            strays: Vec::new(),
            slots,
            counted,
            resolution,
            last_id: 0,
        }
    }

    /// The distance within which two places are one: about 15 degrees.
    pub fn gate(&self) -> f32 {
        let widest = self
            .sources
            .iter()
            .map(|source| source.place.spread())
            .fold(0.0, f32::max);
        self.resolution.max(knob!("wide", 0.15) * widest)
    }

    /// The id of the latest source to have been found.
    pub fn last_id(&self) -> u32 {
        self.last_id
    }

    /// Takes a source's slot away.
    pub fn dismiss(&mut self, id: u32) {
        self.sources
            .iter_mut()
            .filter(|source| source.id == id)
            .for_each(|source| source.slot = None);
    }

    /// Forgets every source but one, which moves to the first slot.
    pub fn keep_only(&mut self, id: u32) {
        self.sources.retain(|source| source.id == id);
        self.sources
            .iter_mut()
            .for_each(|source| source.slot = Some(0));
    }

    pub fn forget(&mut self) {
        self.sources.clear();
        self.strays.clear();
    }

    /// Takes an onset at a time in seconds, and gives the id of the source that made it, if that is known.
    pub fn observe(&mut self, now: f64, onset: Onset) -> Option<u32> {
        let gate = self.gate();
        if knob!("events", 0.0) > 0.0 {
            let d: Vec<f32> = self
                .sources
                .iter()
                .map(|s| s.place.distance(&onset.place))
                .collect();
            eprintln!(
                "E {now:.2} s{:.2} e{:.2} l{:.2} p{:.0} {:.2?} {d:.2?}",
                onset.strength,
                onset.error,
                onset.low_share,
                10.0 * onset.power.log10(),
                onset.place.0
            );
        }
        let reach = |source: &Source| {
            let drift = source.place.distance(&source.seat);
            gate + onset.error + knob!("drift", 1.0) * (drift - 0.3 * gate).max(0.0)
        };
        let nearest = self
            .sources
            .iter_mut()
            .map(|source| (source.place.distance(&onset.place) / reach(source), source))
            .min_by(|a, b| a.0.total_cmp(&b.0));
        match nearest {
            Some((distance, source)) if distance < 1.0 => {
                source.follow(now, &onset, gate);
                Some(source.id)
            }
            _ => self.consider(now, onset, gate),
        }
    }

    /// Makes a talker of an onset that belongs to nobody, if enough others have come from there.
    fn consider(&mut self, now: f64, onset: Onset, gate: f32) -> Option<u32> {
        self.strays
            .retain(|(then, _)| now - then < f64::from(knob!("straylife", 10.0)));
        self.strays.push((now, onset.clone()));
        let mut place = onset.place;
        let near = |place: &Place, stray: &Onset| {
            place.distance(&stray.place) < knob!("tight", 0.6) * gate + stray.error
        };
        let (mut support, mut precision, mut power, mut starts, mut previous) =
            (0.0, 0.0, 0.0, 0, f64::MIN);
        let centre = place.clone();
        let mut low = 0.0;
        for (then, stray) in self.strays.iter().filter(|(_, stray)| near(&centre, stray)) {
            let weight = stray.strength / (stray.error.powi(2) + (0.2 * gate).powi(2));
            precision += weight;
            place.approach(&stray.place, weight / precision);
            // One bang lasts for several onsets, and must not count several times.
            let is_new = then - previous > 0.09;
            let worth = stray.strength
                * if is_new { 1.0 } else { knob!("again", 0.4) }
                * (-(now - then) as f32 / knob!("strayfade", 5.0)).exp();
            support += worth;
            low += worth * stray.low_share;
            power += worth * stray.power;
            starts += usize::from(is_new);
            previous = *then;
        }
        let free = (0..self.slots)
            .find(|&slot| self.sources.iter().all(|source| source.slot != Some(slot)));
        let needed = match (free, self.counted) {
            (Some(_), true) => knob!("needc", 1.2),
            (Some(_), false) => knob!("need", 1.6),
            (None, _) => knob!("needfull", 4.0),
        };
        let clear = self
            .sources
            .iter()
            .all(|source| source.place.distance(&place) > knob!("clear", 1.3) * gate);
        if support < needed || starts < knob!("starts", 2.0) as usize || !clear {
            return None;
        }
        let power = power / support;
        if knob!("births", 0.0) > 0.0 {
            let d: Vec<String> = self
                .sources
                .iter()
                .map(|s| {
                    format!(
                        "{:.2}/{:.0}dB",
                        s.place.distance(&place),
                        10.0 * (power / s.power).log10()
                    )
                })
                .collect();
            eprintln!(
                "B {now:.2} n{starts} low{:.2} {:.2?} {d:?}",
                low / support,
                place.0
            );
        }
        self.strays.retain(|(_, stray)| !near(&place, stray));
        let slot = free.or_else(|| self.vacate(now))?;
        self.last_id += 1;
        let (id, seat) = (self.last_id, place.clone());
        self.sources.push(Source {
            id,
            slot: Some(slot),
            place,
            seat,
            certainty: support,
            heard_at: now,
            power,
        });
        Some(id)
    }

    /// Takes the slot of whoever has been silent longest, unless everyone is talking.
    fn vacate(&mut self, now: f64) -> Option<usize> {
        let seated = self
            .sources
            .iter()
            .enumerate()
            .filter(|(_, source)| source.slot.is_some());
        let (index, oldest) = seated.min_by(|a, b| a.1.heard_at.total_cmp(&b.1.heard_at))?;
        (now - oldest.heard_at > 3.0)
            .then(|| self.sources.remove(index))?
            .slot
    }
}

impl Source {
    fn follow(&mut self, now: f64, onset: &Onset, gate: f32) {
        let pause = (now - self.heard_at).min(1.0) as f32;
        let weight = onset.strength / (1.0 + (onset.error / (0.3 * gate)).powi(2));
        self.certainty = self.certainty * (-pause / knob!("tau", 0.4)).exp() + weight;
        self.place.approach(
            &onset.place,
            weight / (self.certainty + knob!("inertia", 0.4)),
        );
        self.seat
            .approach(&self.place, (pause / knob!("seat", 1.5)).min(1.0));
        self.power += 0.1 * onset.strength * (onset.power - self.power);
        self.heard_at = now;
    }
}
