"""What listeners can be asked."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    """The wording of a test, and the name of the score that its answers give."""

    prompt: str
    instructions: str
    scale: tuple[str, ...]  # the words for the ratings 1 to 5; empty where listeners choose a label
    title: str  # of the score, in tables
    column: str  # of the score, in `ratings.csv`


QUESTIONS = {
    "naturalness": Question(
        "How natural does this speech sound?",
        "Rate how much each clip sounds like a person speaking. Judge the sound, not what is said.",
        ("Bad", "Poor", "Fair", "Good", "Excellent"),
        "MOS",
        "mos",
    ),
    "similarity": Question(
        "How similar is the second voice to the first?",
        "You will hear pairs of clips. Rate how much the two sound like the same person. "
        "Judge the voice, not the words or the quality of the sound.",
        ("Not at all similar", "Slightly similar", "Moderately similar", "Very similar", "Extremely similar"),
        "Similarity MOS",
        "similarity_mos",
    ),
    "label": Question(
        "Which of these fits the clip best?",
        "Choose the word that fits each clip best. If you are not sure, guess.",
        (),
        "Accuracy",
        "accuracy",
    ),
}
