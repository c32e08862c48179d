//! Where work happens.

pub mod changes;
pub mod files;
pub mod git;
pub mod worktree;
