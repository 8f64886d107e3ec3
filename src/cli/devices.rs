//! `unbabble devices`.

use super::{Failure, say};
use crate::live::devices::{self, Direction, Listing};

#[derive(clap::Args)]
pub struct Args {
    /// Print one line of JSON for each device
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<(), Failure> {
    let listings = devices::list();
    if args.json {
        let line = |listing| say(serde_json::to_string(listing).map_err(Failure::other)?);
        return listings.iter().try_for_each(line);
    }
    for (direction, heading) in [(Direction::Input, "Inputs"), (Direction::Output, "Outputs")] {
        say(format_args!("{heading}:"))?;
        // What cannot be opened is left out, unless it is an array that someone will be looking for.
        let shown =
            |l: &&Listing| l.direction == direction && (l.problem.is_none() || l.array.is_some());
        let mut shown = listings.iter().filter(shown).peekable();
        if shown.peek().is_none() {
            say("  none can be opened")?;
        }
        shown.try_for_each(|listing| say(describe(listing)))?;
    }
    Ok(())
}

fn describe(listing: &Listing) -> String {
    let mut text = format!("  {}\n      {:?}", listing.id.escape_debug(), listing.name);
    if let (Some(channels), Some(rate_hz)) = (listing.channels, listing.rate_hz) {
        text += &format!(", {channels} channels at {rate_hz} Hz");
    }
    if let Some(array) = &listing.array {
        text += &format!(", known as the array {array}");
    }
    if let Some(problem) = &listing.problem {
        text += &format!("\n      {problem}");
    }
    text
}
