//! What a branch holds, and where its baskets lie.

use super::baskets::{Basket, Baskets, Layout};
use super::records::RootFile;
use crate::io::records::Scalar;
use crate::io::text::quoted;
use crate::io::tpc::guard::guarded;
use crate::io::tpc::stored::{Field, Reader, Shape};
use oxyroot::Branch;
use std::fmt::{self, Write};
use std::str::FromStr;
use std::sync::Arc;

/// Each number's letter in a list of leaves, its codes as a class's member, and its names.
const SCALARS: [(Scalar, &str, &[i32], &[&str]); 10] = [
    (Scalar::I8, "B", &[1], &["int8_t", "char"]),
    (Scalar::U8, "bO", &[11, 18], &["uint8_t", "unsigned char", "UChar_t", "bool", "Bool_t"]),
    (Scalar::I16, "S", &[2], &["int16_t", "short", "Short_t"]),
    (Scalar::U16, "s", &[12], &["uint16_t", "unsigned short", "UShort_t"]),
    (Scalar::I32, "I", &[3, 6], &["int32_t", "int", "Int_t"]),
    (Scalar::U32, "i", &[13], &["uint32_t", "unsigned int", "UInt_t"]),
    (Scalar::I64, "LG", &[4, 16], &["int64_t", "long", "long long", "Long_t", "Long64_t"]),
    (Scalar::U64, "lg", &[14, 17], &["uint64_t", "unsigned long", "unsigned long long", "ULong_t", "ULong64_t"]),
    (Scalar::F32, "F", &[5], &["float", "Float_t"]),
    (Scalar::F64, "D", &[8], &["double", "Double_t"]),
];
/// A member's code is its number's, plus this for an array, or twice this for a pointer to one.
const ARRAY_CODE: i32 = 20;
/// Every class that stems from TObject has these.
const BOOKKEEPING: [&str; 2] = ["fUniqueID", "fBits"];

/// One field, or one for each leaf in a list such as `x/F:y:z`.
pub(super) fn fields(branch: &Branch, entries: u64, file: &Arc<RootFile>) -> Vec<Field> {
    let name = branch.name().split('[').next().unwrap_or_default();
    if BOOKKEEPING.contains(&name.rsplit('.').next().unwrap_or_default()) {
        return Vec::new();
    }
    let described = guarded(|| {
        let details = Details::of(branch).ok_or("baskets that cannot be found")?;
        if u64::try_from(branch.entries()) != Ok(entries) {
            return Err(format!("{} entries, where the tree has {entries}", branch.entries()));
        }
        let leaves = match branch {
            Branch::Base(_) if details.title.contains(':') => leaf_list(&details.title),
            _ => layout(branch, &details.title).map(|(scalar, layout)| vec![(name.to_owned(), scalar, layout)]),
        };
        let kind = || guarded(|| Ok(branch.item_type_name())).unwrap_or_default();
        let leaves = leaves.ok_or_else(|| format!("the type {} of {}", quoted(&kind()), quoted(&details.title)))?;
        Ok((details, leaves))
    });
    let (details, leaves) = match described {
        Ok(described) => described,
        Err(held) => return vec![Field { name: name.to_owned(), content: Err(held) }],
    };
    let field = |(name, scalar, layout)| {
        let shape = match layout {
            Layout::Fixed { count: 1, .. } | Layout::Text => Shape::Single,
            Layout::Fixed { count, .. } => Shape::Array(count),
            Layout::Bare { .. } | Layout::Vector => Shape::List,
        };
        let baskets = Baskets::new(file.clone(), details.offsets.clone(), details.unwritten.clone(), scalar, layout);
        Field { name, content: Ok((shape, Box::new(baskets) as Box<dyn Reader>)) }
    };
    leaves.into_iter().map(field).collect()
}

fn layout(branch: &Branch, title: &str) -> Option<(Scalar, Layout)> {
    // `None` for a length that varies.
    let lengths: Vec<Option<usize>> =
        title.split('[').skip(1).map(|rest| rest.split(']').next()?.parse().ok()).collect();
    let numbers = |scalar: Scalar, header| match lengths[..] {
        [] => Some((scalar, Layout::Fixed { count: 1, start: 0, stride: scalar.size() })),
        [Some(count @ 1..)] => {
            Some((scalar, Layout::Fixed { count, start: 0, stride: count.checked_mul(scalar.size())? }))
        }
        [None] => Some((scalar, Layout::Bare { header })),
        _ => None,
    };
    if let Branch::Element(element) = branch
        && let code @ 1..60 = element.streamer_type()
    {
        let scalar = SCALARS.iter().find(|(_, _, codes, _)| codes.contains(&(code % ARRAY_CODE)))?.0;
        return match (code / ARRAY_CODE, &lengths[..]) {
            (0, _) | (1, [Some(_)]) => numbers(scalar, 0),
            (2, [None]) => numbers(scalar, 1),
            _ => None,
        };
    }
    let kind = guarded(|| Ok(branch.item_type_name())).ok()?;
    let named = |name: &str| SCALARS.iter().find(|(.., names)| names.contains(&name.trim())).map(|found| found.0);
    match (branch, kind.strip_suffix('>').and_then(|kind| kind.split_once('<'))) {
        _ if ["char*", "string", "TString"].contains(&&*kind) && lengths.is_empty() => Some((Scalar::U8, Layout::Text)),
        (Branch::Base(_), _) if kind.contains('[') != lengths.is_empty() => numbers(named(kind.split('[').next()?)?, 0),
        (_, Some(("vector" | "ROOT::VecOps::RVec", item))) if lengths.is_empty() => {
            Some((named(item.split(',').next()?)?, Layout::Vector))
        }
        _ => None,
    }
}

/// A leaf without a letter has the type of the one before, and the first is a float.
fn leaf_list(title: &str) -> Option<Vec<(String, Scalar, Layout)>> {
    let (mut leaves, mut scalar, mut stride) = (Vec::new(), Scalar::F32, 0_usize);
    for leaf in title.split(':') {
        let (leaf, letter) = leaf.split_once('/').unwrap_or((leaf, ""));
        if !letter.is_empty() {
            scalar = SCALARS.iter().find(|(_, letters, ..)| letters.contains(letter))?.0;
        }
        let (name, count) = leaf.strip_suffix(']').and_then(|leaf| leaf.split_once('[')).unwrap_or((leaf, "1"));
        let count = usize::from(count.parse::<u16>().ok().filter(|&count| count > 0)?);
        leaves.push((name, scalar, count, stride));
        stride += count * scalar.size();
    }
    let leaf = |(name, scalar, count, start): (&str, _, _, _)| {
        (name.to_owned(), scalar, Layout::Fixed { count, start, stride })
    };
    Some(leaves.into_iter().map(leaf).collect())
}

/// What oxyroot shows of a branch only through `Debug`, which is why Cargo.toml pins its version.
struct Details {
    title: String,
    offsets: Vec<u64>,
    /// The last basket, where it was saved within the tree's description.
    unwritten: Option<Basket>,
}

impl Details {
    fn of(branch: &Branch) -> Option<Self> {
        let mut shown = UpToFileName(String::new());
        write!(shown, "{branch:?}").err()?;
        let (_, after_leaves) = shown.0.rsplit_once(" baskets: [")?;
        let unwritten = match after_leaves.starts_with(']') {
            true => None,
            false => {
                let number = |label| between(after_leaves, label, ",")?.parse().ok();
                let (key_bytes, entries) = (number(" key_len: ")?, number(" nev_buf: ")?);
                let data = numbers::<u8>(after_leaves, " buffer: [")?.get(key_bytes..).unwrap_or_default().to_vec();
                Some(Basket::new(data, entries, numbers(after_leaves, " offsets: [")?, key_bytes).ok()?)
            }
        };
        let title = between(&shown.0, " title: \"", "\"")?.to_owned();
        // Geant4 and old ROOTs fill up the list with zeros.
        let offsets = numbers(after_leaves, " basket_seek: [")?.into_iter().take_while(|&offset| offset != 0).collect();
        Some(Self { title, offsets, unwritten })
    }
}

/// Stops before the description of every class in the file, which each branch would show.
struct UpToFileName(String);

impl Write for UpToFileName {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if text == "fname" && self.0.ends_with("], ") { Err(fmt::Error) } else { self.0.write_str(text) }
    }
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn numbers<T: FromStr>(text: &str, label: &str) -> Option<Vec<T>> {
    between(text, label, "]")?.split_terminator(", ").map(|number| number.parse().ok()).collect()
}
