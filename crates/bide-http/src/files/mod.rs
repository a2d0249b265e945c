//! Files as responses: conditional, ranged, sandboxed, and sent without a copy.
//!
//! | To serve | Use | Feature |
//! |---|---|---|
//! | a folder under a prefix | `Files` | `static` |
//! | one file at one path | `SingleFile` | `file` |
//! | a file that a handler picks | [`OpenFile`], from a [`Root`] if a client names it | either |
//! | bytes from anywhere else | [`Representation`] | either |

mod cache;
#[cfg(feature = "static")]
mod folder;
mod media_type;
mod miss;
mod negotiation;
mod open_file;
mod origin;
mod ranges;
mod representation;
mod respond;
mod root;
mod service;
#[cfg(feature = "file")]
mod single;
mod stamp;
mod sys;

#[cfg(feature = "static")]
pub use self::folder::Files;
pub use self::media_type::media_type;
pub use self::negotiation::Selection;
pub use self::open_file::OpenFile;
pub use self::representation::Representation;
pub use self::root::Root;
#[cfg(feature = "file")]
pub use self::single::SingleFile;
pub use self::stamp::EtagForm;
