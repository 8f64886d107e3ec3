//! Which of a host's devices is meant. No I/O.

use super::entry::{Direction, Entry};
use crate::config::Array;
use crate::live::Error;

/// The device with this id, or else this name, or else this as part of either.
pub(super) fn by_name(
    query: &str,
    direction: Direction,
    entries: &[Entry],
) -> Result<Option<usize>, Error> {
    let is_input = direction == Direction::Input;
    if let Some(index) = entries
        .iter()
        .position(|entry| entry.id.eq_ignore_ascii_case(query))
    {
        if is_input && entries[index].follows_default() {
            return Err(Error::Unsuitable(format!(
                "{query} would switch to another input when the array is unplugged: name the array itself"
            )));
        }
        return Ok(Some(index));
    }
    let wanted = query.to_lowercase();
    let rank = |entry: &Entry| {
        let (id, name) = (entry.id.to_lowercase(), entry.name.to_lowercase());
        let exact = name == wanted || id.split_once(':').is_some_and(|(_, id)| id == wanted);
        // An id that is not there must not be taken for part of a longer one.
        let is_id = wanted.starts_with(&format!("{}:", entry.host()));
        let excluded = is_id || is_input && (entry.is_monitor() || entry.follows_default());
        let fits = !excluded && (name.contains(&wanted) || id.contains(&wanted));
        let maybe_monitor = is_input && entry.may_be_monitor();
        fits.then_some((!exact, !entry.is_real(direction), maybe_monitor))
    };
    let best = entries.iter().filter_map(rank).min();
    let is_best = |index: &usize| best.is_some() && rank(&entries[*index]) == best;
    match (0..entries.len())
        .filter(is_best)
        .collect::<Vec<_>>()
        .as_slice()
    {
        [] => Ok(None),
        [index] => Ok(Some(*index)),
        several => {
            let ids: Vec<&str> = several
                .iter()
                .map(|&index| entries[index].id.as_str())
                .collect();
            Err(Error::Unsuitable(format!(
                "{query:?} fits several devices: name one of {}",
                ids.join(", ")
            )))
        }
    }
}

/// The known arrays, or only those of the kind that is wanted, best first.
pub(super) fn known_arrays(wanted: Option<&Array>, entries: &[Entry]) -> Vec<usize> {
    let fits = |array: &Array| wanted.is_none_or(|wanted| wanted == array);
    let is_known = |e: &Entry| e.is_real(Direction::Input) && e.array().is_some_and(fits);
    let mut known: Vec<usize> = (0..entries.len()).collect();
    known.retain(|&index| is_known(&entries[index]));
    known.sort_by_key(|&index| entries[index].may_be_monitor());
    known
}

/// The only input without a preset that has an array's number of channels.
pub(super) fn unknown_array(entries: &[Entry], channels: impl Fn(usize) -> usize) -> Option<usize> {
    // With fewer, it is more likely a webcam or a laptop's own mics.
    const ARRAY_CHANNELS: usize = 3;
    let fits =
        |e: &Entry| e.is_real(Direction::Input) && !e.may_be_monitor() && e.array().is_none();
    let mut likely =
        (0..entries.len()).filter(|&i| fits(&entries[i]) && channels(i) >= ARRAY_CHANNELS);
    likely.next().filter(|_| likely.next().is_none())
}

/// A device that has been used, to be told from all others when it comes back.
#[derive(Clone, Debug)]
pub(in crate::live) struct Pin {
    entry: Entry,
    /// The ids of the devices that were there beside it.
    others: Vec<String>,
}

impl Pin {
    pub(super) fn new(entry: &Entry, entries: &[Entry]) -> Self {
        let ids = entries.iter().map(|entry| entry.id.clone());
        let others = ids.filter(|id| *id != entry.id).collect();
        Self {
            entry: entry.clone(),
            others,
        }
    }

    pub(super) fn entry(&self) -> &Entry {
        &self.entry
    }

    /// Its name must be the same. Its id can differ, if no other device had that id.
    pub(super) fn find(&self, entries: &[Entry]) -> Option<usize> {
        let kind = |entry: &Entry| (entry.duplex, entry.is_card(), entry.is_monitor());
        let namesakes =
            || (0..entries.len()).filter(|&i| entries[i].card_name() == self.entry.card_name());
        let renamed =
            |entry: &Entry| kind(entry) == kind(&self.entry) && !self.others.contains(&entry.id);
        let same = namesakes().find(|&index| entries[index].id == self.entry.id);
        same.or_else(|| namesakes().find(|&index| renamed(&entries[index])))
    }
}

/// Says what is being waited for, and what else there is.
pub(super) fn absence(
    query: Option<&str>,
    direction: Direction,
    array: Option<&Array>,
    pin: Option<&Pin>,
    seen: &[Entry],
) -> String {
    let has = |part: &str| seen.iter().any(|entry| entry.name.contains(part));
    let missing = match (pin, query, array) {
        (Some(Pin { entry, .. }), ..) => {
            return format!("waiting for {:?} ({}) to come back", entry.name, entry.id);
        }
        (_, Some(query), _) if query.to_lowercase().contains("headphones") && has("vc4-hdmi") => {
            format!(
                "waiting for a device called {query:?}. A Raspberry Pi 5 has no headphone jack: set \
                 `output` to the array's own jack or to a USB adapter"
            )
        }
        (_, Some(query), _) => format!("waiting for a device called {query:?}"),
        _ if direction == Direction::Output => "waiting for a playback device".into(),
        (.., Some(array)) => format!(
            "waiting for a {}: plug it in, or name its device as the `input`",
            array.title
        ),
        _ => "waiting for a known array: plug one in, or name another `input`".into(),
    };
    let real = seen.iter().filter(|entry| entry.is_real(direction));
    let ids: Vec<&str> = real.map(|entry| entry.id.as_str()).collect();
    let colon = if ids.is_empty() { "" } else { ": " };
    let ids = ids.join(", ");
    format!("{missing}. `unbabble devices` lists what there is{colon}{ids}")
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESPEAKER: &str = "ReSpeaker 4 Mic Array (UAC1.0), USB Audio";

    fn entries(devices: &[(&str, &str, bool)]) -> Vec<Entry> {
        let entry = |&(id, name, duplex): &(&str, &str, bool)| Entry {
            id: id.into(),
            name: name.into(),
            duplex,
            card: None,
        };
        devices.iter().map(entry).collect()
    }

    fn desktop() -> Vec<Entry> {
        entries(&[
            ("pipewire:input_default", "default_input", false),
            (
                "pipewire:alsa_output.usb-SEEED_ReSpeaker_4_Mic_Array",
                RESPEAKER,
                true,
            ),
            ("pipewire:alsa_input.pci-1", "Built-in Audio", false),
            (
                "pipewire:alsa_input.usb-SEEED_ReSpeaker_4_Mic_Array",
                RESPEAKER,
                false,
            ),
            ("pipewire:alsa_input.usb-webcam", "Webcam Audio", false),
        ])
    }

    #[test]
    fn an_arrays_own_headphone_jack_is_never_taken_for_its_microphones() {
        assert_eq!(known_arrays(None, &desktop()), [3]);
        assert_eq!(
            by_name("respeaker", Direction::Input, &desktop()).unwrap(),
            Some(3)
        );
        let unplugged = &desktop()[..3];
        assert!(known_arrays(None, unplugged).is_empty());
        assert_eq!(
            by_name("respeaker", Direction::Input, unplugged).unwrap(),
            None
        );
        assert_eq!(Pin::new(&desktop()[3], &desktop()).find(unplugged), None);
    }

    #[test]
    fn doubt_is_never_settled_by_guessing() {
        let by_name = |query| by_name(query, Direction::Input, &desktop());
        assert!(
            by_name("audio")
                .unwrap_err()
                .to_string()
                .contains("several")
        );
        assert!(by_name("pipewire:input_default").is_err());
        assert_eq!(by_name("pipewire:alsa_input.pci").unwrap(), None);
        assert!(known_arrays(Array::named("uma-8").ok(), &desktop()).is_empty());
        assert_eq!(unknown_array(&desktop(), |_| 4), None);
        assert_eq!(unknown_array(&desktop()[..3], |_| 4), Some(2));
        assert_eq!(unknown_array(&desktop()[..3], |_| 2), None);
    }

    #[test]
    fn a_card_is_found_again_under_a_new_id_but_its_twin_is_not() {
        let before = entries(&[
            ("alsa:plughw:CARD=Array,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=Array,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=Array_1,DEV=0", RESPEAKER, true),
        ]);
        assert_eq!(known_arrays(None, &before), [1, 2]);
        let pin = Pin::new(&before[1], &before);
        let after = entries(&[
            ("alsa:hw:CARD=Array,DEV=0", "reSpeaker XVF3800", true),
            ("alsa:hw:CARD=Array_1,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=Array_2,DEV=0", RESPEAKER, true),
        ]);
        assert_eq!(pin.find(&after[..2]), None);
        assert_eq!(pin.find(&after), Some(2));
    }
}
