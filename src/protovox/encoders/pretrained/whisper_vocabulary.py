"""Whisper's tokens: those of text, and the special ones that name the language and the task."""

from functools import cached_property

from tokenizers import ByteLevelBPETokenizer, Tokenizer

from protovox.encoders.pretrained.checkpoint import read_generation_config, tokenizer_files
from protovox.errors import InputError
from protovox.text import quoted

_ALIASES = {"nb": "no", "jv": "jw", "fil": "tl", "iw": "he"}  # standard codes that Whisper spells otherwise


class Vocabulary:
    """The tokenizer and the special tokens of a multilingual or an English-only checkpoint."""

    def __init__(self, model: str) -> None:
        self.model, self.config = model, read_generation_config(model)
        try:
            self.start: int = self.config["decoder_start_token_id"]
            self.no_timestamps: int = self.config["no_timestamps_token_id"]
            end = self.config["eos_token_id"]
        except KeyError as error:
            raise InputError(
                f"The generation_config.json of {model} lacks {error}. "
                "Replace it with that of the Whisper model that it was trained from."
            ) from error
        self.end: int = end[0] if isinstance(end, list) else end  # every token of text is lower
        self.no_speech = self.no_timestamps - 1
        self.never: list[int] = self.config.get("suppress_tokens") or []
        self.never_first: list[int] = self.config.get("begin_suppress_tokens") or []
        named = self.config.get("lang_to_id") or {}
        self.languages: dict[str, int] = {name.strip("<|>"): token for name, token in named.items()}

    @cached_property
    def _tokenizer(self) -> Tokenizer | ByteLevelBPETokenizer:
        files = [str(file) for file in tokenizer_files(self.model)]
        try:
            return Tokenizer.from_file(*files) if len(files) == 1 else ByteLevelBPETokenizer(*files)
        except Exception as error:  # the library raises nothing narrower
            raise InputError(
                f"{files[0]} is damaged ({error}). Delete it and fetch the model again."
            ) from error

    def language_code(self, name: str) -> str:
        """Return Whisper's code for a language such as `de` or `pt-BR`, or raise an `InputError`."""
        code = name.strip().lower().replace("_", "-").partition("-")[0]
        code = _ALIASES.get(code, code)
        if code in (self.languages or ["en"]):
            return code
        if not self.languages:
            raise InputError(
                f"{self.model} knows only English, and the language is {quoted(name)}. "
                "Use a multilingual model, such as openai/whisper-base."
            )
        raise InputError(
            f"{self.model} knows no language {quoted(name)}. Leave --language out to have it detected, "
            f"or give one of these codes: {', '.join(sorted(self.languages))}."
        )

    def prompt(self, language: str) -> list[int]:
        """Return the tokens that ask for a transcript in a language, without timestamps."""
        if not self.languages:
            return [self.start, self.no_timestamps]
        return [
            self.start,
            self.languages[language],
            self.config["task_to_id"]["transcribe"],
            self.no_timestamps,
        ]

    def encode(self, text: str) -> list[int]:
        """Return the tokens of a text, without any special ones."""
        return [
            token for token in self._tokenizer.encode(text, add_special_tokens=False).ids if token < self.end
        ]

    def decode(self, tokens: list[int]) -> str:
        """Return the text that tokens spell."""
        return self._tokenizer.decode(tokens)
