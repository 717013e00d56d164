"""Measurements on a revision, drafts by a later model, and the site's recommendations."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column(
        "revisions", sa.Column("measurements", sa.JSON(), nullable=False, server_default="[]")
    )
    op.add_column(
        "drafts", sa.Column("is_redraft", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column("drafts", sa.Column("original_id", sa.Integer(), nullable=True))
    op.create_table(
        "recommendations",
        sa.Column("id", sa.Integer(), nullable=False),
        *(sa.Column(x, sa.String(), nullable=False) for x in ("created_at", "finding", "text")),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_recommendations")),
        sa.UniqueConstraint("finding", name=op.f("uq_recommendations_finding")),
    )
