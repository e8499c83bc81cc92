//! Python's `textwrap`, which fills lines greedily.

use super::strings::{is_space, is_word};

fn is_blank(letter: char) -> bool {
    letter.is_ascii_whitespace() || letter == '\x0b'
}

/// Whether a line may break between two characters of a word: after a hyphen, or round a dash.
fn can_break(letters: &[char], index: usize) -> bool {
    let at = |offset: isize| {
        index
            .checked_add_signed(offset)
            .and_then(|index| letters.get(index))
            .copied()
            .unwrap_or(' ')
    };
    let is_letter = |offset| is_word(at(offset)) && !at(offset).is_numeric();
    let ends_word = |letter| is_word(letter) || "!\"'&.,?".contains(letter);
    let dashes = |step: isize, from: isize| {
        (0..isize::MAX)
            .take_while(|count| at(from + count * step) == '-')
            .fold(0, |count, _| count + 1)
    };
    match (at(-1) == '-', at(0) == '-') {
        (false, true) => ends_word(at(-1)) && dashes(1, 0) >= 2 && is_word(at(dashes(1, 0))),
        (true, false) if at(-2) == '-' => ends_word(at(-1 - dashes(-1, -1))) && is_word(at(0)),
        (true, false) => {
            let before = is_letter(-2) && (is_letter(-3) || (at(-3) == '-' && is_letter(-4)));
            before && is_letter(0) && (is_letter(1) || (at(1) == '-' && is_letter(2)))
        }
        _ => false,
    }
}

pub(super) fn wrap(
    text: &str,
    width: usize,
    breaks_long_words: bool,
    breaks_on_hyphens: bool,
) -> Vec<String> {
    let letters: Vec<_> = text.chars().collect();
    let is_cut = |&index: &usize| {
        is_blank(letters[index - 1]) != is_blank(letters[index])
            || (breaks_on_hyphens && can_break(&letters, index))
    };
    let cuts: Vec<_> = [0]
        .into_iter()
        .chain((1..letters.len()).filter(is_cut))
        .chain([letters.len()])
        .collect();
    let mut chunks: Vec<_> = cuts
        .windows(2)
        .rev()
        .map(|pair| &letters[pair[0]..pair[1]])
        .filter(|chunk| !chunk.is_empty())
        .collect();
    let is_gap = |chunk: &mut &[char]| chunk.iter().copied().all(is_space);
    let mut lines = Vec::new();
    while !chunks.is_empty() {
        if !lines.is_empty() {
            chunks.pop_if(is_gap);
        }
        let (mut line, mut length) = (Vec::new(), 0);
        while let Some(chunk) = chunks.pop_if(|chunk| length + chunk.len() <= width) {
            length += chunk.len();
            line.push(chunk);
        }
        if let Some(long) =
            chunks.pop_if(|chunk| chunk.len() > width && (breaks_long_words || line.is_empty()))
        {
            let room = if breaks_long_words {
                width - length
            } else {
                long.len()
            };
            let hyphen = long[..room].iter().rposition(|&letter| letter == '-');
            let hyphen = hyphen.filter(|&index| {
                breaks_long_words
                    && breaks_on_hyphens
                    && long[..index].iter().any(|&letter| letter != '-')
            });
            let (head, tail) = long.split_at(hyphen.map_or(room, |index| index + 1));
            line.push(head);
            chunks.extend((!tail.is_empty()).then_some(tail));
        }
        line.pop_if(is_gap);
        if !line.is_empty() {
            lines.push(line.concat().into_iter().collect());
        }
    }
    lines
}
