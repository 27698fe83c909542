"""Lets many steps of a study share the same rounds.

A step is a generator. It yields the questions that it has for this round, and is sent their answers.
"""

from collections.abc import Generator, Iterable
from typing import TypeAlias, TypeVar

from fedsurv_common.wire import fedsurv_pb2 as pb
from fedsurv_server.exchange.consortium import Answers, Consortium, Pool

Result = TypeVar("Result")
Step: TypeAlias = Generator[list[pb.Question], list[Answers], Result]


def together(steps: Iterable[Step[Result]]) -> Step[list[Result]]:
    """One step that advances all of these in the same rounds, and returns their results in order."""
    running = dict(enumerate(steps))
    results: dict[int, Result] = {}
    answers: dict[int, list[Answers]] = {}
    while True:
        questions = {}
        for place, step in running.items():
            try:
                questions[place] = step.send(answers[place]) if place in answers else next(step)
            except StopIteration as stop:
                results[place] = stop.value
        if not questions:
            return [results[place] for place in sorted(results)]
        running = {place: running[place] for place in questions}
        all_answers = yield [question for asked in questions.values() for question in asked]
        received = iter(all_answers)
        answers = {place: [next(received) for _ in asked] for place, asked in questions.items()}


def run(consortium: Consortium | Pool, step: Step[Result]) -> Result:
    """Ask the step's questions, a round at a time, until it returns."""
    try:
        questions = next(step)
        while True:
            questions = step.send(consortium.ask(questions))
    except StopIteration as stop:
        result: Result = stop.value
        return result
