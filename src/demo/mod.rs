//! The demo: built-in voices in a simulated room.
