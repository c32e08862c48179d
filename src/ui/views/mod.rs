//! The parts of the screen that are always there.

pub mod body;
pub mod side_pane;
pub mod status_line;
pub mod tab_bar;
