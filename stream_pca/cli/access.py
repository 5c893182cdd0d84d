"""Commands that manage named tokens, and print the audit log."""

from datetime import datetime
from typing import Annotated

from typer import Argument, Option

from stream_pca.cli.context import CommandContext
from stream_pca.cli.formatting import format_local_time
from stream_pca.cli.parameters import create_time_option
from stream_pca.records.access import Role
from stream_pca.records.audit import AuditAction, AuditEntry, AuditFilter

TokenName = Annotated[str, Argument(metavar="NAME", help="The token's name in the audit log.")]


def create_token(
    context: CommandContext,
    name: TokenName,
    role: Annotated[
        Role, Option("--role", metavar="ROLE", help="viewer, operator or admin.")
    ] = Role.VIEWER,
) -> None:
    """Create a token for the page and the API. It is printed only once.

    Example: stream-pca tokens create reception --role operator
    """
    from stream_pca.schemas.access import CreatedTokenSchema

    token = context.recognizer.create_token(name, role)
    context.output.print_result(CreatedTokenSchema.from_record(token), token.token)
    if not context.output.as_json:
        message = f"Created the {token.role} token {token.name}. It cannot be shown again"
        context.output.print_message(message)


def list_tokens(context: CommandContext) -> None:
    """List the named tokens.

    Example: stream-pca tokens list
    """
    from stream_pca.schemas.access import TokenSchema

    rows = (
        (TokenSchema.from_record(each), (each.name, each.role, format_local_time(each.created_at)))
        for each in context.recognizer.list_tokens()
    )
    empty_message = "There is no named token. Try: stream-pca tokens create NAME --role viewer"
    context.output.print_table(("Name", "Role", "Created"), rows, empty_message)


def revoke_token(context: CommandContext, name: TokenName) -> None:
    """Revoke a token, and end its sessions and open streams.

    Example: stream-pca tokens revoke reception
    """
    from stream_pca.schemas.access import RevokedTokenOutput

    context.recognizer.revoke_token(name)
    context.output.print_result(RevokedTokenOutput(revoked=name), f"Revoked the token {name}")


def list_audit_entries(
    context: CommandContext,
    actor: Annotated[
        str | None,
        Option("--actor", metavar="ACTOR", help="token:NAME, token, command, library or daemon."),
    ] = None,
    action: Annotated[
        AuditAction | None,
        Option("--action", metavar="ACTION", help="Such as enroll, forget, export or search."),
    ] = None,
    person_id: Annotated[
        int | None, Option("--person-id", metavar="ID", help="Only entries about this person.")
    ] = None,
    since: Annotated[datetime | None, create_time_option("--since", "From this time.")] = None,
    until: Annotated[datetime | None, create_time_option("--until", "Before this time.")] = None,
    limit: Annotated[
        int | None, Option("--limit", metavar="N", min=1, max=2**31 - 1, help="At most N entries.")
    ] = None,
) -> None:
    """List who changed, erased, exported or searched what, newest first.

    Example: stream-pca audit --action forget --since 30d
    """
    from stream_pca.schemas.access import AuditEntrySchema

    entry_filter = AuditFilter(actor, action, person_id, since, until)
    rows = (
        (AuditEntrySchema.from_record(entry), _format_cells(entry))
        for entry in context.recognizer.list_audit_entries(entry_filter, limit=limit)
    )
    headings = "Time", "Actor", "Action", "Person id", "Details"
    context.output.print_table(headings, rows, "No audit entry matches")


def _format_cells(entry: AuditEntry) -> tuple[object, ...]:
    details = {"source": entry.source, "token": entry.token_name, **entry.details}
    text = " ".join(f"{key}={value}" for key, value in details.items() if value is not None)
    return format_local_time(entry.time), entry.actor, entry.action, entry.person_id or "", text
