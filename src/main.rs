//! The `unbabble` command.

fn main() {}
