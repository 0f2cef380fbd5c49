//! Each fault's description, read from `fault.proto` for `vpodctl`, the page and the tests.
//!
//! The comment at the top of that file explains the sentences that are read here.

mod comment;
mod field;
mod line;

use std::sync::LazyLock;

use prost_reflect::{DynamicMessage, FieldDescriptor, ReflectMessage, Value};

use super::{json, v1};
use crate::util::words;
use comment::Comment;
pub use field::{EnumValue, FieldSchema, ValueKind};
pub use line::fault_line;

/// The effects of `Fault`, in the order of `fault.proto`. The first use decodes the descriptors.
pub static EFFECTS: LazyLock<Vec<EffectSchema>> = LazyLock::new(|| {
    let fault = json::reflect(&v1::Fault::default()).descriptor();
    let effect = fault.oneofs().find(|oneof| oneof.name() == "effect");
    let effect = effect.expect("a fault has an effect");
    effect.fields().map(EffectSchema::read).collect()
});

/// One kind of fault.
pub struct EffectSchema {
    /// The fault's field in the `effect` of `Fault`.
    pub descriptor: FieldDescriptor,
    /// The name that `vpodctl` gives it, such as `power-cut`.
    pub name: String,
    pub help: String,
    /// A whole command line. It is empty if the comment has none.
    pub example: String,
    pub is_link_fault: bool,
    pub has_direction: bool,
    /// Whether it acts only at a moment that its trigger names.
    pub needs_moment: bool,
    /// Whether the effect needs at least one field to be set, although each field is optional.
    pub needs_at_least_one_field: bool,
    pub fields: Vec<FieldSchema>,
}

impl EffectSchema {
    fn read(descriptor: FieldDescriptor) -> Self {
        let mut comment = Comment::of(&descriptor);
        let example = comment.take_code("Example:").unwrap_or_default();
        let has_direction = comment.take("A link fault.");
        let has_only_a_link = comment.take("A link fault with no choice of direction.");
        let needs_moment = comment.take("It needs a moment.");
        let needs_at_least_one_field = comment.take("It needs at least one field.");

        let example_words = words::split(&example).unwrap_or_default();
        let kind = descriptor.kind();
        let message = kind.as_message().expect("each effect is a message");
        let fields = message.fields();
        let fields = fields.map(|field| FieldSchema::read(field, &example_words));
        Self {
            name: descriptor.name().replace('_', "-"),
            help: comment.into_help(),
            example,
            is_link_fault: has_direction || has_only_a_link,
            has_direction,
            needs_moment,
            needs_at_least_one_field,
            fields: fields.collect(),
            descriptor,
        }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        EFFECTS.iter().find(|effect| effect.name == name)
    }

    /// The schema of a fault's effect, or `None` if it has no effect.
    pub fn of(fault: &v1::Fault) -> Option<&'static Self> {
        let fault = json::reflect(fault);
        EFFECTS.iter().find(|it| fault.has_field(&it.descriptor))
    }

    /// A fault with this effect. `value_of` gives each field's value, or `None` to leave it unset.
    pub fn fault(&self, value_of: impl Fn(&FieldSchema) -> Option<Value>) -> v1::Fault {
        let mut fault = DynamicMessage::new(self.descriptor.parent_message().clone());
        let effect = fault.get_field_mut(&self.descriptor).as_message_mut();
        let effect = effect.expect("each effect is a message");
        for field in &self.fields {
            if let Some(value) = value_of(field) {
                effect.set_field(&field.descriptor, value);
            }
        }
        let fault = fault.transcode_to();
        fault.expect("the descriptor is the type's own")
    }

    /// The effect of the example, without its link and its trigger.
    pub fn example_fault(&self) -> v1::Fault {
        self.fault(|field| field.example.clone())
    }
}
