//! A typed object as JSON that goes back to the API server.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;

/// Leaves out the nulls that stand for `None`, which the API server would store and show.
///
/// A null may also be data. So they go only if the type reads each object the same without them,
/// and from all objects or none, since the host compares them.
pub(super) fn objects<K: Serialize + DeserializeOwned, const N: usize>(objects: [&K; N]) -> Result<[Value; N]> {
    let mut whole = [const { Value::Null }; N];
    for (value, object) in whole.iter_mut().zip(objects) {
        *value = serde_json::to_value(object)?;
    }
    let mut lean = whole.clone();
    lean.iter_mut().for_each(drop_nulls);
    // Through text, because the module has that parser already.
    let reread = |lean: &Value| serde_json::to_value(serde_json::from_str::<K>(&lean.to_string()).ok()?).ok();
    let is_same = |(lean, whole): (&Value, &Value)| lean == whole || reread(lean).as_ref() == Some(whole);
    Ok(if lean.iter().zip(&whole).all(is_same) { lean } else { whole })
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            drop_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
