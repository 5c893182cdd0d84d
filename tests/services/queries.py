"""Summaries of a `Recognizer`'s state, for assertions."""


def get_face_counts(recognizer):
    return {person.name: person.faces for person in recognizer.people()}


def identify_names(recognizer, image):
    """Return the name of each face from left to right, with None for a stranger."""
    return [face.name for face in sorted(recognizer.identify(image), key=lambda face: face.box.x)]


def execute_sql(recognizer, statement):
    """Run `statement` directly, to create a state that only an earlier release could write."""
    with recognizer.services.store.backend.begin_transaction(write=True) as connection:
        connection.exec_driver_sql(statement)
