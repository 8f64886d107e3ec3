//! The steps of IVA on the remembered spectra `x`. In each bin, rows `w` unmix the whitened `z = whitener x`.

use super::permutation;
use super::source_model::SourceModel;
use super::statistics::gather;
use super::whitening::{Scaled, Whitening};
use super::wiener_mask::WienerMask;
use crate::dsp::lanes::{LANES, TINY};
use crate::dsp::pool;
use crate::dsp::stack::Stack;
use crate::ica::rules;
use crate::separator::history::{Spectra, Spectrum, correlate};

/// The layers that go through a run of algebra together, while they are in a core's own cache. Smoothing
/// over bins stops at their ends.
const PART_LAYERS: usize = 32;
/// The share of a Newton step that is taken, and the longest step, against a row's length of 1.
const STEP_SIZE: f32 = 0.9;
const LONGEST_STEP: f32 = 0.5;
/// Outputs that look Gaussian have a Hessian of 1, at which the Newton step has no bound.
const HESSIAN_FLOOR: f32 = 1.4;
/// The leak between outputs that the Wiener mask assumes when it gives a new start.
const RESTART_LEAK: f32 = 0.2;
/// Below any voice's pitch.
const SUBSONIC_HZ: f32 = 40.0;
/// How far either way a bin's scale against the source model is averaged.
const SCALE_RADIUS_HZ: f32 = 15.7;

/// Remembered spectra, with what whitens them.
pub struct Problem {
    pub spectra: Spectra,
    /// One for each run of [`PART_LAYERS`].
    parts: Vec<Whitening>,
}

/// Rows that unmix a problem's whitened spectra, part by part. Their lengths are about 1.
pub struct Rows(Vec<Stack>);

/// Moments as the rules take them: of unit-variance outputs `w z`.
struct Moments {
    w: Stack,
    moment: Stack,
    hessian: Stack,
    slope: Stack,
}

impl Problem {
    /// That of one part.
    pub const SHORTEST_WINDOW: usize = 2 * LANES * PART_LAYERS;

    /// There must be at least one spectrum.
    pub fn new(spectra: Spectra) -> Self {
        let (layers, mics, _) = spectra.list[0].mics.shape();
        let [covariance] = spectra.sum(|spectra| {
            let mut sum = Stack::zeros(layers, mics, mics);
            let terms = spectra.iter().map(|x| (&x.weight, &*x.mics, &*x.mics));
            sum.add_outers(&terms.collect::<Vec<_>>());
            [sum]
        });
        let whitening = |n: usize| Whitening::new(&cut(&covariance, n));
        Self {
            spectra,
            parts: pool::map(0..layers / PART_LAYERS, whitening),
        }
    }

    /// The frames in a spectrum.
    pub fn window(&self) -> usize {
        self.spectra.list[0].mics.window()
    }

    /// Rows that go on from filters on the mics. MPDR beams stand in for newcomers, and in bins that were silent.
    pub fn start(&self, steering: &Stack, known: Option<&Stack>) -> Rows {
        Rows(self.each(|n, part| {
            let mpdr = part.mpdr(&cut(steering, n));
            match known {
                Some(known) => part.whiten(&cut(known, n)).plus(1e-3, &mpdr),
                None => mpdr,
            }
        }))
    }

    /// Filters on the mics that give each talker as the first mic hears them.
    pub fn filters(&self, w: &Rows) -> Stack {
        let scaled = self.each(|n, part| part.project_back(&w.0[n]));
        let (mut filters, powers) = (join(&scaled, |x| &x.filters), join(&scaled, |x| &x.powers));
        let (_, talkers, mics) = filters.shape();
        // Below any voice's pitch there is nothing to tell talkers apart by.
        // What is there goes to whoever has the octave above.
        let lowest = self.spectra.rate.bins(SUBSONIC_HZ, self.window()) as usize;
        let above = |talker: usize| {
            let power = |bin: usize| powers.at_bin(bin, talker, 0).re;
            (lowest..2 * lowest).map(power).sum::<f32>()
        };
        let total = (0..talkers).map(above).sum::<f32>() + TINY;
        for talker in 0..talkers {
            let share = above(talker) / total;
            for (bin, mic) in (0..lowest).flat_map(|bin| (0..mics).map(move |mic| (bin, mic))) {
                filters.set_bin(bin, talker, mic, (f32::from(mic == 0) * share).into());
            }
        }
        filters
    }

    /// Permutation alignment: `w` with its rows put in the order of the columns of `steering`, band by band.
    pub fn align(&self, w: &Rows, steering: &Stack) -> Rows {
        let outputs = self.each(|n, part| {
            let scaled = part.project_back(&w.0[n]);
            let nearness =
                permutation::nearness(&part.arrivals(&w.0[n]), &scaled.powers, &cut(steering, n));
            (scaled, nearness)
        });
        let outputs = permutation::Outputs {
            filters: join(&outputs, |x| &x.0.filters),
            powers: join(&outputs, |x| &x.0.powers),
            nearness: join(&outputs, |x| &x.1),
        };
        let aligned = permutation::align(join(&w.0, |x| x), &outputs, &self.spectra);
        Rows(self.each(|n, _| cut(&aligned, n)))
    }

    /// Denoising source separation: the rows that best predict the Wiener-masked outputs of `w`.
    pub fn re_estimate(&self, w: &Rows) -> Rows {
        let filters = self.filters(w);
        let [cross] = self.spectra.sum(|spectra| {
            let mut mask = WienerMask::new(&filters, self.spectra.rate, RESTART_LEAK);
            let apply = |x: &Spectrum, y: &mut Stack| mask.apply(y, &x.mics, x.owner);
            [correlate(spectra, &filters, filters.height + 1, apply)]
        });
        Rows(self.each(|n, part| {
            rules::normalise(&cut(&cross, n).product_with_adjoint(&part.whitener))
                .plus(1e-3, &w.0[n])
        }))
    }

    /// Fixed-point steps, which find the talkers from a poor start but keep the outputs uncorrelated.
    pub fn fixed_point(&self, w: &Rows, steps: usize) -> Rows {
        let start = Rows(self.each(|n, _| rules::decorrelate(&w.0[n], 10)));
        (0..steps).fold(start, |w, _| {
            self.step(&w, SourceModel::BROAD, Moments::fixed_point)
        })
    }

    /// Natural-gradient steps, which refine a fair start without that constraint.
    pub fn natural_gradient(&self, w: Rows, steps: usize) -> Rows {
        (0..steps).fold(w, |w, _| {
            self.step(&w, SourceModel::FINE, Moments::natural_gradient)
        })
    }

    /// Gathers the moments of `w`, and gives what a rule makes of them.
    fn step(&self, w: &Rows, model: SourceModel, rule: fn(Moments) -> Stack) -> Rows {
        let scaled = self.each(|n, part| part.project_back(&w.0[n]));
        let (filters, powers) = (join(&scaled, |x| &x.filters), join(&scaled, |x| &x.powers));
        let [cross, hessian, slope] = gather(&self.spectra, &filters, &powers, model);
        let radius = self.spectra.rate.bins(SCALE_RADIUS_HZ, self.window()) as usize;
        Rows(self.each(|n, part| {
            let Scaled { rows, powers, .. } = &scaled[n];
            let moment = cut(&cross, n).product_with_adjoint(&part.whitener);
            // At the model's best scale, E[g(y) y] is 1.
            let scale = moment.row_dots(rows).smoothed(radius).at_least(0.05);
            let (lengths, gain) = (powers.sqrt(), powers.over(&scale));
            rule(Moments {
                w: rows.over(&lengths),
                moment: moment.times(&lengths.over(&scale)),
                hessian: cut(&hessian, n).times(&gain),
                slope: cut(&slope, n).times(&gain),
            })
        }))
    }

    /// What `work` makes of each part, which it is given with its number.
    fn each<T: Send>(&self, work: impl Fn(usize, &Whitening) -> T + Sync) -> Vec<T> {
        pool::map(self.parts.iter().enumerate(), |(n, part)| work(n, part))
    }
}

/// The `n`th part of a whole spectrum.
fn cut(whole: &Stack, n: usize) -> Stack {
    whole.part(n * PART_LAYERS, PART_LAYERS)
}

/// A whole spectrum, from a field of each part.
fn join<T>(parts: &[T], field: fn(&T) -> &Stack) -> Stack {
    Stack::join(parts.iter().map(field))
}

impl Moments {
    fn fixed_point(self) -> Stack {
        let stepped = rules::fixed_point(&self.w, &self.moment, &self.slope, 1.0);
        rules::decorrelate(&stepped, 6)
    }

    fn natural_gradient(self) -> Stack {
        let Self { w, moment, .. } = self;
        let gradient = moment.product_with_adjoint(&w);
        let among = rules::natural_gradient(&gradient, &self.hessian, HESSIAN_FLOOR);
        let step = if w.height < w.width {
            // Directions that no talker takes up are a Gaussian background. The step into it is the
            // part of the moment that lies outside the rows, over the slope.
            let within = gradient.product(&w.product_with_adjoint(&w).inverse(1e-4));
            let slope = self.slope.at_least(1.1);
            let inside = among.plus(-1.0, &within.over(&slope)).product(&w);
            inside.plus(1.0, &moment.over(&slope))
        } else {
            among.product(&w)
        };
        let length = step.row_dots(&step).sqrt();
        let excess = length.affine(LONGEST_STEP.recip(), 0.0).at_least(1.0);
        w.plus(-STEP_SIZE, &step.over(&excess))
    }
}
