//! Pieces that several dialogs are made of.

mod folders;
mod form;
mod message;
mod models;
mod text_input;

pub use folders::Folders;
pub use form::{Field, Form, draw_frame};
pub use message::Message;
pub use models::Models;
pub use text_input::TextInput;

/// The indices of the items that match, best first. With no query, all of them in order.
pub fn fuzzy_matches<Text: AsRef<str>>(query: &str, items: &[Text]) -> Vec<usize> {
    let query: String = query.trim().chars().take(100).collect();
    if query.is_empty() {
        return (0..items.len()).collect();
    }
    let mut matcher = frizbee::Matcher::from_query(&query, &frizbee::Config::default());
    matcher.match_list(items).iter().map(|found| found.index as usize).collect()
}
