//! Which of a host's devices is meant. No I/O.

use super::{Direction, Error};
use crate::config::Array;

/// With fewer channels than this, an unknown input is more likely a webcam or a laptop's own mics.
const ARRAY_CHANNELS: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Entry {
    pub id: String,
    pub name: String,
    pub duplex: bool,
}

impl Entry {
    pub fn host(&self) -> &str {
        self.id.split(':').next().unwrap_or_default()
    }

    /// An ALSA device that is a sound card with nothing in between.
    pub fn is_card(&self) -> bool {
        self.id.starts_with("alsa:hw:")
    }

    /// As an input, it would give what is being played.
    pub fn is_monitor(&self) -> bool {
        let sinks = [
            "pipewire:alsa_output.",
            "pipewire:bluez_output.",
            "pipewire:auto_null",
        ];
        sinks.iter().any(|sink| self.id.starts_with(sink))
    }

    /// It stands for whichever device is the default, and so changes without a word.
    pub fn follows_default(&self) -> bool {
        let pipewire = ["pipewire:input_default", "pipewire:output_default"];
        let alsa = ["alsa:default", "alsa:pipewire", "alsa:pulse"];
        pipewire.contains(&self.id.as_str()) || alsa.contains(&self.id.as_str())
    }

    /// Our own streams, and a second name for the default sink.
    pub fn is_clutter(&self) -> bool {
        self.id.starts_with("pipewire:cpal-") || self.id == "pipewire:sink_default"
    }

    /// One device, rather than an alias, a plugin or a monitor.
    pub fn is_real(&self, direction: Direction) -> bool {
        let monitor = direction == Direction::Input && self.is_monitor();
        !monitor && !self.follows_default() && (self.host() != "alsa" || self.is_card())
    }

    pub fn array(&self) -> Option<&'static Array> {
        Array::recognise(&self.name).or_else(|| Array::recognise(&self.id))
    }

    /// ALSA lists each card by name and again by number, which changes with the order of plugging in.
    fn is_numbered(&self) -> bool {
        let card = self.id.split_once("CARD=").map(|(_, card)| card);
        card.is_some_and(|card| card.starts_with(|c: char| c.is_ascii_digit()))
    }
}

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
        let maybe_monitor = is_input && entry.duplex && entry.host() == "pipewire";
        fits.then_some((
            !exact,
            !entry.is_real(direction),
            maybe_monitor,
            entry.is_numbered(),
        ))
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

/// The array that is asked for; else any known one; else the only input that looks like one.
pub(super) fn by_array(
    wanted: Option<&Array>,
    entries: &[Entry],
    channels: impl Fn(usize) -> usize,
) -> Option<usize> {
    let real = || (0..entries.len()).filter(|&index| entries[index].is_real(Direction::Input));
    let fits = |array: &Array| wanted.is_none_or(|wanted| wanted == array);
    let known = real().filter(|&index| entries[index].array().is_some_and(fits));
    let known = known.min_by_key(|&index| (entries[index].duplex, entries[index].is_numbered()));
    if known.is_some() || wanted.is_some() {
        return known;
    }
    // On PipeWire a device that goes both ways may be a loudspeaker's monitor.
    let doubtful =
        |entry: &Entry| entry.is_numbered() || entry.duplex && entry.host() == "pipewire";
    let likely =
        real().filter(|&index| !doubtful(&entries[index]) && channels(index) >= ARRAY_CHANNELS);
    match likely.collect::<Vec<_>>().as_slice() {
        [only] => Some(*only),
        _ => None,
    }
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

    pub(super) fn host(&self) -> &str {
        self.entry.host()
    }

    /// Its name must be the same. Its id can differ, if no other device had that id.
    pub(super) fn find(&self, entries: &[Entry]) -> Option<usize> {
        let kind = |entry: &Entry| {
            (
                entry.duplex,
                entry.is_card(),
                entry.is_numbered(),
                entry.is_monitor(),
            )
        };
        let namesakes =
            || (0..entries.len()).filter(|&index| entries[index].name == self.entry.name);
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
    let missing = match (pin, query, array) {
        (Some(Pin { entry, .. }), ..) => {
            return format!("waiting for {:?} ({}) to come back", entry.name, entry.id);
        }
        (_, Some(query), _) => format!("waiting for a device called {query:?}"),
        _ if direction == Direction::Output => "waiting for a playback device".into(),
        (.., Some(array)) => format!(
            "waiting for a {}: plug it in, or name its device with --input",
            array.title
        ),
        _ => "waiting for a known array: plug one in, or name another input with --input".into(),
    };
    let ids: Vec<&str> = seen
        .iter()
        .filter(|e| !e.is_numbered())
        .map(|e| e.id.as_str())
        .collect();
    match ids.as_slice() {
        [] => format!("{missing}. `unbabble devices` lists what there is"),
        ids => format!(
            "{missing}. `unbabble devices` lists what there is: {}",
            ids.join(", ")
        ),
    }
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
        assert_eq!(by_array(None, &desktop(), |_| 2), Some(3));
        assert_eq!(
            by_name("respeaker", Direction::Input, &desktop()).unwrap(),
            Some(3)
        );
        let unplugged = &desktop()[..3];
        assert_eq!(by_array(None, unplugged, |_| 2), None);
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
        assert_eq!(
            by_array(Array::named("uma-8").ok(), &desktop(), |_| 8),
            None
        );
        assert_eq!(by_array(None, &desktop()[..3], |_| 4), Some(2));
    }

    #[test]
    fn a_card_is_found_again_under_a_new_id_but_its_twin_is_not() {
        let before = entries(&[
            ("alsa:plughw:CARD=Array,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=1,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=Array,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=Array_1,DEV=0", RESPEAKER, true),
        ]);
        assert_eq!(by_array(None, &before, |_| 6), Some(2));
        let pin = Pin::new(&before[2], &before);
        let after = entries(&[
            ("alsa:hw:CARD=Array,DEV=0", "reSpeaker XVF3800", true),
            ("alsa:hw:CARD=Array_1,DEV=0", RESPEAKER, true),
            ("alsa:hw:CARD=Array_2,DEV=0", RESPEAKER, true),
        ]);
        assert_eq!(pin.find(&after[..2]), None);
        assert_eq!(pin.find(&after), Some(2));
    }
}
