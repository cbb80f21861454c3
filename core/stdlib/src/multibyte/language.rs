//! The languages that mbstring knows, which choose the sets for mail and for guessing.

use super::charset::{ASCII, Charset};

pub(super) struct Language {
    pub name: &'static str,
    /// With spaces between.
    aliases: &'static str,
    pub mail_charset: &'static str,
    pub mail_header_encoding: &'static str,
    pub mail_body_encoding: &'static str,
    /// What `auto` stands for after ASCII, with spaces between.
    likely_charsets: &'static str,
}

const BASE64: &str = "BASE64";
pub(super) const QUOTED: &str = "Quoted-Printable";

const fn language(names: [&'static str; 2], mail: [&'static str; 3], likely_charsets: &'static str) -> Language {
    let [name, aliases] = names;
    let [mail_charset, mail_header_encoding, mail_body_encoding] = mail;
    Language { name, aliases, mail_charset, mail_header_encoding, mail_body_encoding, likely_charsets }
}

pub(super) static NEUTRAL: &Language = &ALL[0];

static ALL: [Language; 12] = [
    language(["neutral", "neutral"], ["UTF-8", BASE64, BASE64], "UTF-8"),
    language(["uni", "universal"], ["UTF-8", BASE64, BASE64], "UTF-8"),
    language(["English", "en"], ["ISO-8859-1", QUOTED, "8bit"], "UTF-8"),
    language(["German", "de Deutsch"], ["ISO-8859-15", QUOTED, "8bit"], "UTF-8"),
    language(["Japanese", "ja"], ["ISO-2022-JP", BASE64, "7bit"], "JIS UTF-8 EUC-JP SJIS"),
    language(["Korean", "ko"], ["ISO-2022-KR", BASE64, "7bit"], "UTF-8 EUC-KR UHC"),
    language(["Simplified Chinese", "zh-cn"], ["HZ", BASE64, "7bit"], "UTF-8 EUC-CN CP936"),
    language(["Traditional Chinese", "zh-tw"], ["BIG-5", BASE64, "7bit"], "UTF-8 BIG-5"),
    language(["Russian", "ru"], ["KOI8-R", QUOTED, "8bit"], "UTF-8 KOI8-R Windows-1251 CP866"),
    language(["Armenian", "hy"], ["ArmSCII-8", QUOTED, "8bit"], "UTF-8"),
    language(["Turkish", "tr"], ["ISO-8859-9", QUOTED, "8bit"], "UTF-8 ISO-8859-9 Windows-1254"),
    language(["Ukrainian", "ua"], ["KOI8-U", QUOTED, "8bit"], "UTF-8 KOI8-U"),
];

impl Language {
    pub fn named(name: &[u8]) -> Option<&'static Self> {
        let is_named = |known: &str| known.as_bytes().eq_ignore_ascii_case(name);
        ALL.iter().find(|language| is_named(language.name) || language.aliases.split(' ').any(is_named))
    }

    pub fn detection_order(&self) -> Vec<&'static Charset> {
        let likely = self.likely_charsets.split(' ').filter_map(|name| Charset::named(name.as_bytes()));
        [ASCII].into_iter().chain(likely).collect()
    }
}
