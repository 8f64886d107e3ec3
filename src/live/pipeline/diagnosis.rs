//! Puts what is wrong with the mics or the loudspeaker into words.

use super::board::Board;
use super::link::Link;
use crate::live::status::Status;
use crate::separator::MicState;

/// Digital silence is reported after this long.
const SILENT_S: u64 = 2;

pub fn silence(link: &Link, board: &Board) -> Option<String> {
    let input = &link.metrics.input;
    if input.silent_frames.get() < SILENT_S * u64::from(link.settings.rate_hz) {
        return None;
    }
    let devices = &board.lock().devices;
    Some(match input.others_sound.get() {
        true => format!(
            "the mic channels {:?} are all zero while others carry sound: {}",
            devices.mic_channels,
            devices.silence_advice.as_deref().unwrap_or(
                "the array's firmware gives processed audio only. Flash its raw firmware, or pick other \
                 channels as `mics`"
            ),
        ),
        false => "every microphone gives digital silence. Check that the input is not muted, and that \
                  this program has permission to use the microphone (macOS: System Settings > Privacy & \
                  Security > Microphone; Windows: Settings > Privacy & security > Microphone)"
            .into(),
    })
}

pub fn unused_mics(status: &Status) -> Option<String> {
    let faults = status
        .mics
        .iter()
        .zip(&status.mic_channels)
        .filter_map(|(mic, channel)| {
            let fault = match mic.state {
                MicState::Good => return None,
                MicState::Dead => "is dead",
                MicState::Noise => "is only noise",
                MicState::Copy => "is a copy of another",
            };
            Some(format!("channel {channel} {fault}"))
        });
    let faults: Vec<String> = faults.collect();
    let outcome = match status.mics.len() - faults.len() {
        0 | 1 => {
            "so nothing can be separated. The input must carry raw microphones: check the array's \
                  firmware, `channels` and `mics`"
        }
        _ => "so only the other microphones are used",
    };
    (!faults.is_empty()).then(|| format!("{}, {outcome}", faults.join(", ")))
}

pub fn feedback(status: &Status) -> Option<String> {
    // In steps of 6 dB, so that the slow recovery is not news all the time.
    let about_db = (status.turned_down_db / 6.0).ceil() * 6.0;
    (about_db > 0.0).then(|| {
        format!(
            "feedback: the microphones hear the loudspeaker, so playback is turned down by up to {about_db} dB. \
             Use headphones, or move the loudspeaker away"
        )
    })
}
