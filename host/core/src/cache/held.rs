//! An object as a store holds it: as text or, in a large store, compressed against others of its kind.

use std::cell::RefCell;
use std::sync::Arc;

use zstd::zstd_safe::{CCtx, CDict, DCtx, DDict, compress_bound};

use crate::{Name, Object};

/// A smaller store would save too little to pay for its dictionary and the time.
pub(super) const PACKED_FROM: usize = 8 << 20;
/// Packing and opening may happen under the host's lock.
const LARGEST_PACKED: usize = 256 << 10;
const SAMPLES: usize = 24;
const SAMPLE_BYTES: usize = 6 << 10;

thread_local! {
    static COMPRESSOR: RefCell<CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::default();
}

/// Some objects of one watch, which the others mostly repeat. Only that watch's readers ever depend on it.
pub struct Dictionary {
    to_pack: CDict<'static>,
    to_open: DDict<'static>,
}

impl Dictionary {
    pub(super) fn of<'a>(objects: impl ExactSizeIterator<Item = &'a Held>) -> Arc<Self> {
        let (step, mut content) = (objects.len().div_ceil(SAMPLES).max(1), Vec::new());
        for sample in objects.step_by(step).map(Held::open) {
            content.extend(sample.json().bytes().take(SAMPLE_BYTES));
        }
        Arc::new(Self { to_pack: CDict::create(&content, 1), to_open: DDict::create(&content) })
    }
}

struct Packed {
    /// The object without its text.
    facts: Object,
    length: usize,
    bytes: Box<[u8]>,
    dictionary: Arc<Dictionary>,
}

#[derive(Clone)]
enum Form {
    Plain(Arc<Object>),
    Packed(Arc<Packed>),
}

#[derive(Clone)]
pub struct Held(Form);

impl From<Arc<Object>> for Held {
    fn from(object: Arc<Object>) -> Self {
        Self(Form::Plain(object))
    }
}

impl Held {
    pub fn open(&self) -> Arc<Object> {
        let packed = match &self.0 {
            Form::Plain(object) => return object.clone(),
            Form::Packed(packed) => packed,
        };
        let mut text = Vec::with_capacity(packed.length);
        DECOMPRESSOR
            .with_borrow_mut(|context| {
                context.decompress_using_ddict(&mut text, &packed.bytes, &packed.dictionary.to_open)
            })
            .expect("what was packed here can be opened");
        Arc::new(packed.facts.with_text(String::from_utf8(text).expect("it was text when it was packed")))
    }

    pub(super) fn pack(&mut self, dictionary: &Arc<Dictionary>) {
        let Form::Plain(object) = &self.0 else { return };
        let text = object.json().as_bytes();
        if text.len() > LARGEST_PACKED {
            return;
        }
        let mut bytes = Vec::with_capacity(compress_bound(text.len()));
        if COMPRESSOR
            .with_borrow_mut(|context| context.compress_using_cdict(&mut bytes, text, &dictionary.to_pack))
            .is_ok()
        {
            let (facts, length) = (object.with_text(String::new()), text.len());
            self.0 = Form::Packed(Arc::new(Packed {
                facts,
                length,
                bytes: bytes[..].into(),
                dictionary: dictionary.clone(),
            }));
        }
    }

    pub(super) fn is_packed(&self) -> bool {
        matches!(self.0, Form::Packed(_))
    }

    fn facts(&self) -> &Object {
        match &self.0 {
            Form::Plain(object) => object,
            Form::Packed(packed) => &packed.facts,
        }
    }

    pub fn name(&self) -> &Name {
        self.facts().name()
    }

    pub fn version(&self) -> u64 {
        self.facts().version()
    }

    /// As if it were not packed: bounds must not depend on, or tell of, how well a Secret compresses.
    pub fn weight(&self) -> usize {
        self.facts().weight() + if let Form::Packed(packed) = &self.0 { packed.length } else { 0 }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        std::ptr::eq(self.facts(), other.facts())
    }

    /// By text, as a CRD's new default changes an object at the same version.
    pub(super) fn equals(&self, other: &Self) -> bool {
        self.is_same(other) || self.version() == other.version() && self.open().json() == other.open().json()
    }
}
