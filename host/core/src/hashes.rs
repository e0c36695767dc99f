//! Hashes that stand for something. Each has a type of its own, so that one cannot be taken for another.

use std::hash::Hash;

use crate::json::fingerprint;

macro_rules! hashes {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub struct $name(u64);

        impl $name {
            pub fn of(value: impl Hash) -> Self {
                Self(fingerprint(value))
            }
        }
    )*};
}

hashes! {
    /// An object's group, resource, namespace and name. It is the same in every API version, and for a namesake.
    ObjectId,
    /// One state of one object, or its deletion. A watch event with the stamp of a write's reply is that write's echo.
    Stamp,
    /// One thing that a key writes: an object, by one kind of call, on one subresource.
    WriteId,
    /// What a write asks for.
    Intent,
    /// The part of an object that a write can set. While it stays the same, nothing has drifted.
    Observed,
    /// The fields that one manager has applied, with their values.
    AppliedFields,
    /// The text and the options of a call, as the guest gave them.
    CallId,
}
