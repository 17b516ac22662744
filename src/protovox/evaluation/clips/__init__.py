"""Each clip's words and faults.

The signal of every clip is measured, with or without text (`audio/signal.py`):

    measure_signal(samples) -> Signal    # a named tuple of floats; keep them as rows of a float32 array

The words are measured where there is text (`words.py`, and `alignment.py` for the text alone):

    recogniser = SpeechRecogniser(model=None, device="auto")    # loads on first use; has `.model`
    language = recogniser.language_code("pt-BR")                # or an `InputError`
    language = detect_language(corpus, recogniser)
    words = measure_words(corpus, recogniser, language)         # list[ClipWords | None]; None without text
    wer, cer = error_rates(words)                               # all errors over all words, or characters
    cer_leads(language) -> bool
    recogniser_failure(real_words, recogniser.model, language) -> str | None    # why the check is undecided

`ClipWords` has `transcript`, `word_errors`, `words`, `character_errors`, `characters` and `difference`, a
list of `Piece(kind, asked, heard)` whose kind is "same", "skipped", "added" or "replaced". `words` is 0 for a
text that normalisation empties, such as one in brackets.

Faults are judged against the real corpus (`faults.py`). `signals` has a `Signal` for each clip. `words` is
None, or has an entry for each clip, which is None where the clip was not transcribed. Give None when
`recogniser_failure` has a reason.

    limits = fit_limits(real_signals, real_words)
    find_faults(signals, words, limits) -> list[list[Fault]]
    held_out_faults(real_signals, real_words, real_speakers) -> list[list[Fault]]

A `Fault` has `code`, `message`, `start_s` and `end_s`; the times are None for a fault of the whole clip.
`WRONG_WORDS` and `BROKEN` are the codes that count towards the findings of those names.
"""
