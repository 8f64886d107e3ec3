//! One signal through an impulse response per mic, by partitioned overlap-save.

use std::collections::VecDeque;

use num_complex::Complex32;
use realfft::RealFftPlanner;

/// The frames that are convolved at a time.
pub(super) const BLOCK_FRAMES: usize = 512;

type Spectrum = Vec<Complex32>;
/// For each mic, the spectrum of each block of its response.
type Partitions = Vec<Vec<Spectrum>>;

pub(super) struct Convolver {
    planner: RealFftPlanner<f32>,
    /// The last two blocks of input.
    window: Vec<f32>,
    /// Spectra of past windows, newest first.
    history: VecDeque<Spectrum>,
    current: Partitions,
    next: Option<Partitions>,
}

impl Convolver {
    pub fn new(responses: &[Vec<f32>]) -> Self {
        let mut planner = RealFftPlanner::new();
        Self {
            current: partition(&mut planner, responses),
            next: None,
            window: vec![0.0; 2 * BLOCK_FRAMES],
            history: VecDeque::new(),
            planner,
        }
    }

    /// Fades to other responses during the next block.
    pub fn fade_to(&mut self, responses: &[Vec<f32>]) {
        self.next = Some(partition(&mut self.planner, responses));
    }

    /// Takes a block, and gives one for each mic.
    pub fn process(&mut self, block: &[f32; BLOCK_FRAMES]) -> Vec<Vec<f32>> {
        self.window.copy_within(BLOCK_FRAMES.., 0);
        self.window[BLOCK_FRAMES..].copy_from_slice(block);
        self.history
            .push_front(spectrum(&mut self.planner, &self.window));
        self.history
            .truncate(self.current.first().map_or(0, Vec::len));
        let mut heard = self.convolve();
        if let Some(next) = self.next.take() {
            self.current = next;
            for (old, new) in heard.iter_mut().zip(self.convolve()) {
                for (i, (old, new)) in old.iter_mut().zip(new).enumerate() {
                    *old += (new - *old) * i as f32 / BLOCK_FRAMES as f32;
                }
            }
        }
        heard
    }

    fn convolve(&mut self) -> Vec<Vec<f32>> {
        let inverse = self.planner.plan_fft_inverse(2 * BLOCK_FRAMES);
        let convolve = |partitions: &Vec<Spectrum>| {
            let mut sum = inverse.make_input_vec();
            for (response, input) in partitions.iter().zip(&self.history) {
                for ((sum, h), x) in sum.iter_mut().zip(response).zip(input) {
                    *sum += h * x;
                }
            }
            let mut window = inverse.make_output_vec();
            // It objects only to imaginary parts in the outer bins, which input that is not finite causes.
            let _ = inverse.process(&mut sum, &mut window);
            let scale = 0.5 / BLOCK_FRAMES as f32;
            window[BLOCK_FRAMES..].iter().map(|x| x * scale).collect()
        };
        self.current.iter().map(convolve).collect()
    }
}

fn partition(planner: &mut RealFftPlanner<f32>, responses: &[Vec<f32>]) -> Partitions {
    let blocks = |response: &Vec<f32>| {
        response
            .chunks(BLOCK_FRAMES)
            .map(|block| spectrum(planner, block))
            .collect()
    };
    responses.iter().map(blocks).collect()
}

/// Of up to two blocks, padded with zeros.
fn spectrum(planner: &mut RealFftPlanner<f32>, samples: &[f32]) -> Spectrum {
    let forward = planner.plan_fft_forward(2 * BLOCK_FRAMES);
    let (mut padded, mut bins) = (forward.make_input_vec(), forward.make_output_vec());
    padded[..samples.len()].copy_from_slice(samples);
    forward
        .process(&mut padded, &mut bins)
        .expect("the plan made both buffers");
    bins
}
