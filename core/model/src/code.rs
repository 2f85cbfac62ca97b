//! The stable codes that every error and warning carries.

use std::fmt;

use serde::{Serialize, Serializer};

macro_rules! codes {
    ($($variant:ident = $name:literal: $remedy:literal,)*) => {
        /// What kind of thing went wrong. A code's name never changes and is never reused.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Code {
            $(#[doc = $remedy] $variant,)*
        }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$variant,)*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$variant => $name,)* }
            }

            /// The cause and the remedy, as the manual lists them.
            pub fn remedy(self) -> &'static str {
                match self { $(Code::$variant => $remedy,)* }
            }
        }
    };
}

codes! {
    FileMissing = "file-missing": "A file that the app names is not in its folder. Add it, or correct the path.",
    FileUnreadable = "file-unreadable": "A file cannot be read, or is not UTF-8 text where text is needed. Mend its permissions or save it as UTF-8.",
    LimitExceeded = "limit-exceeded": "The input is past a stated limit of size or nesting. Shrink or split it.",
    YamlInvalid = "yaml-invalid": "A file is not valid YAML. Mend the line named.",
    ComposeMissing = "compose-missing": "The folder has no Compose file. Add `compose.yaml`, or correct `source`.",
    ComposeInvalid = "compose-invalid": "A Compose or environment file breaks the Compose specification. Mend the line named.",
    ComposeUnsupported = "compose-unsupported": "Plugwire cannot honour this Compose key. Remove it, or use what the message suggests.",
    ComposeAmbiguous = "compose-ambiguous": "The folder has several Compose files and only the first is read. Remove the others.",
    VariableRequired = "variable-required": "A `${NAME:?}` variable has no value. Set it in `vars`, `secrets` or `.env`.",
    VariableUnset = "variable-unset": "A `${NAME}` variable has no value and reads as empty. Set it, or write `${NAME:-}`.",
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Serialize for Code {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
