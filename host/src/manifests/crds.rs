//! A module's CRDs, as they are installed.

use serde_json::{Value, json};
use trimtab_core::Name;

use super::{Installation, Wiring};
use trimtab_webhooks::conversion_path;

impl Installation<'_> {
    /// Without a converter, a CRD serves only the stored version: through another, objects would lose fields.
    pub fn wired_crds(&self, wiring: &Wiring<'_>, converter: Option<&Name>) -> Vec<Value> {
        let mut crds = self.crds.to_vec();
        for crd in &mut crds {
            // These are an administrator's to set.
            for field in ["/metadata/labels", "/metadata/annotations"] {
                let marks = crd.pointer_mut(field).and_then(Value::as_object_mut);
                marks.into_iter().for_each(|marks| marks.retain(|key, _| !key.starts_with("trimtab.dev/")));
            }
            let is_converted = self.descriptor.converts(crd);
            let versions = crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut).into_iter().flatten();
            for version in versions.filter(|version| version.is_object()) {
                version.pointer_mut("/schema/openAPIV3Schema").into_iter().for_each(enforce_formats);
                if is_converted && converter.is_none() && version["storage"] != true {
                    version["served"] = false.into();
                }
            }
            if let Some(converter) = converter.filter(|_| is_converted) {
                let config = wiring.client_config(conversion_path(converter));
                let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": config});
                crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
                wiring.annotate(crd);
            }
        }
        crds
    }
}

/// RFC 3339. policies.yaml has a copy, so that an upgrade may add it.
const DATE_TIME: &str =
    "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$";
/// No part of a dotted address has a leading zero.
const IP_ADDRESS: &str = "^([0-9A-Fa-f:]*:)?([0-9A-Fa-f]*|((0|[1-9][0-9]*)[.]){3}(0|[1-9][0-9]*))$";

/// The API server does not enforce an integer's format, checks some formats of strings loosely or not at all, and takes
/// a list for a string that has one. So it would store what the module's type refuses.
fn enforce_formats(schema: &mut Value) {
    if schema["type"] == "string" && schema["format"].is_string() {
        // No list meets both.
        (schema["minItems"], schema["maxItems"]) = (1.into(), 0.into());
        if schema["format"] == "ip" && schema["anyOf"].is_null() {
            schema["anyOf"] = json!([{"format": "ipv4"}, {"format": "ipv6"}]);
        }
        match schema["format"].as_str().filter(|_| schema["pattern"].is_null()) {
            Some("date-time") => schema["pattern"] = DATE_TIME.into(),
            Some("ip" | "ipv4" | "ipv6") => schema["pattern"] = IP_ADDRESS.into(),
            _ => {}
        }
    }
    let (least, most): (i64, Option<i64>) = match schema["format"].as_str().filter(|_| schema["type"] == "integer") {
        Some("int8") => (i8::MIN.into(), Some(i8::MAX.into())),
        Some("int16") => (i16::MIN.into(), Some(i16::MAX.into())),
        // Rust's `isize` and `usize` have no width in their formats, and 32 bits in a module.
        Some("int32" | "int") => (i32::MIN.into(), Some(i32::MAX.into())),
        Some("uint8") => (0, Some(u8::MAX.into())),
        Some("uint16") => (0, Some(u16::MAX.into())),
        Some("uint32" | "uint") => (0, Some(u32::MAX.into())),
        Some("uint64" | "uint128") => (0, None),
        _ => {
            let fields = schema.get_mut("properties").and_then(Value::as_object_mut);
            fields.into_iter().flat_map(|fields| fields.values_mut()).for_each(enforce_formats);
            for key in ["items", "additionalProperties"] {
                schema.get_mut(key).into_iter().for_each(enforce_formats);
            }
            return;
        }
    };
    if schema["minimum"].as_f64().is_none_or(|minimum| minimum < least as f64) {
        schema["minimum"] = least.into();
    }
    if let Some(most) = most.filter(|most| schema["maximum"].as_f64().is_none_or(|maximum| maximum > *most as f64)) {
        schema["maximum"] = most.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_gets_the_range_of_its_format_wherever_it_is_and_keeps_a_narrower_one() {
        let integer = |format: &str| json!({"type": "integer", "format": format});
        let mut schema = json!({"properties": {
            "list": {"items": integer("int32")},
            "map": {"additionalProperties": integer("uint8")},
            "own": {"type": "integer", "format": "int16", "minimum": 1, "maximum": 1e9},
            "wide": integer("int64"),
        }});
        enforce_formats(&mut schema);
        let range =
            |path: &str| ["minimum", "maximum"].map(|key| schema["properties"].pointer(path).unwrap()[key].as_i64());
        assert_eq!(range("/list/items"), [Some(-(1 << 31)), Some((1 << 31) - 1)]);
        assert_eq!(range("/map/additionalProperties"), [Some(0), Some(255)]);
        assert_eq!([range("/own"), range("/wide")], [[Some(1), Some(32767)], [None, None]]);
    }
}
