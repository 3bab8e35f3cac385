"""A fit asks for the same few vectors, such as its sets of times, over and over."""

from collections.abc import Callable
from functools import wraps

from volweave.numerics.arrays import Floats

MOST_KEPT, LONGEST_KEPT = 6, 256


def remembered[Owner, Answer](method: Callable[[Owner, Floats], Answer]) -> Callable[[Owner, Floats], Answer]:
    """Remember a method's answers for the last few short vectors. They are shared, so they must not be changed."""
    name = f"{method.__name__}_answers"

    @wraps(method)
    def remembering(owner: Owner, vector: Floats) -> Answer:
        if len(vector) > LONGEST_KEPT:
            return method(owner, vector)
        answers, key = vars(owner).setdefault(name, {}), vector.tobytes()
        if (answer := answers.get(key)) is None:
            if len(answers) >= MOST_KEPT:
                answers.clear()
            answer = answers[key] = method(owner, vector)
        return answer

    return remembering
