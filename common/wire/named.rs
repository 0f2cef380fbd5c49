//! Enums that users name in flags, settings and dialects.

/// Declares an enum whose values print under a fixed name, and parse from any spelling of it.
macro_rules! named_enum {
    (
        $(#[$attribute:meta])*
        $name:ident, $what:literal {
            $($(#[$variant_attribute:meta])* $variant:ident = $shown:literal $(| $alias:literal)*,)+
        }
    ) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)+
        }

        impl $name {
            pub const ALL: [Self; [$($shown),+].len()] = [$(Self::$variant),+];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $shown,)+
                }
            }

            /// The name as command lines and settings spell it, such as `waiting-for-egg`.
            pub fn key(self) -> String {
                $crate::util::text::kebab_case(self.name())
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                use $crate::util::text::{excerpt, same_name};
                $(if same_name(text, $shown) $(|| same_name(text, $alias))* {
                    return Ok(Self::$variant);
                })+
                let aliases = [$(concat!("" $(, " (", $alias, ")")*)),+];
                let choices = Self::ALL.map(|choice| choice.key() + aliases[choice as usize]);
let text = excerpt(text);
let choices = choices.join(", ");
                Err(format!("\"{text}\" is not a {}; choose from {choices}", $what))
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use named_enum;
