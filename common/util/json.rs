//! Reading JSON as .NET does.

use serde_json::Value;

use super::text::excerpt;

/// An object's member, by its exact name or else in any letter case.
pub fn member<'a>(object: &'a Value, name: &str) -> Option<&'a Value> {
    let members = object.as_object().filter(|_| !name.is_empty())?;
    let in_any_case = || members.iter().find(|(it, _)| it.eq_ignore_ascii_case(name));
    members
        .get(name)
        .or_else(|| in_any_case().map(|(_, value)| value))
}

/// An array's items. PowerShell writes an array of one as that one, and an empty one as null.
pub fn items(array: &Value) -> &[Value] {
    match array {
        Value::Array(items) => items,
        Value::Null => &[],
        lone => std::slice::from_ref(lone),
    }
}

/// A value, short and safe enough to quote in a message.
pub fn quote(value: &Value) -> String {
    excerpt(&value.to_string())
}

/// Describes an object, for an error about a missing member.
pub fn describe_members(object: &Value) -> String {
    let Some(members) = object.as_object().filter(|members| !members.is_empty()) else {
        return format!("found {}", quote(object));
    };
    let names: Vec<_> = members.keys().take(12).map(|it| excerpt(it)).collect();
    format!("its fields are {}", names.join(", "))
}

/// The size of a JSON text, measured without parsing it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Extent {
    pub depth: usize,
    /// The number of members of all arrays and objects. An empty one counts as having one member.
    pub members: usize,
}

pub fn extent(text: &str) -> Extent {
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut escaped = false;
    let mut extent = Extent::default();
    for byte in text.bytes() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = quoted,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b',' => extent.members += 1,
            b'[' | b'{' => {
                depth += 1;
                extent.depth = extent.depth.max(depth);
                extent.members += 1;
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    extent
}
