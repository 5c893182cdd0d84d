"""The repositories of one database transaction."""

from sqlalchemy import Connection

from stream_pca.storage.codecs.vectors import VectorDecoder
from stream_pca.storage.repositories.audit import AuditRepository
from stream_pca.storage.repositories.checkpoints import CheckpointRepository
from stream_pca.storage.repositories.clock import ClockRepository
from stream_pca.storage.repositories.cursors import CursorRepository
from stream_pca.storage.repositories.damage import DamageRepository
from stream_pca.storage.repositories.embeddings import EmbeddingRepository
from stream_pca.storage.repositories.events import EventRepository
from stream_pca.storage.repositories.face_codes import FaceCodeRepository
from stream_pca.storage.repositories.faces import FaceRepository
from stream_pca.storage.repositories.file_sightings import FileSightingRepository
from stream_pca.storage.repositories.former_names import FormerNameRepository
from stream_pca.storage.repositories.frigate_objects import FrigateObjectRepository
from stream_pca.storage.repositories.gallery_parts import GalleryPartRepository
from stream_pca.storage.repositories.generations import GenerationRepository
from stream_pca.storage.repositories.mentions import MentionRepository
from stream_pca.storage.repositories.non_faces import NonFaceRepository
from stream_pca.storage.repositories.people import PersonRepository
from stream_pca.storage.repositories.processed_files import ProcessedFileRepository
from stream_pca.storage.repositories.receivers import ReceiverRepository
from stream_pca.storage.repositories.scenes import SceneRepository
from stream_pca.storage.repositories.sighting_log import SightingLogRepository
from stream_pca.storage.repositories.source_leases import SourceLeaseRepository
from stream_pca.storage.repositories.state import StateRepository
from stream_pca.storage.repositories.stored_receivers import StoredReceiverRepository
from stream_pca.storage.repositories.stored_sources import StoredSourceRepository
from stream_pca.storage.repositories.strangers import StrangerRepository
from stream_pca.storage.repositories.tokens import TokenRepository
from stream_pca.storage.repositories.tombstones import TombstoneRepository
from stream_pca.storage.repositories.visits import VisitRepository


class Transaction:
    """One consistent view of the store, as `Store.read` and `Store.write` yield it."""

    def __init__(
        self, db: Connection, host: str, decoder: VectorDecoder, fingerprint: str | None = None
    ) -> None:
        self.state = StateRepository(db)
        self.audit = AuditRepository(db)
        self.tokens = TokenRepository(db)
        self.clock = ClockRepository(db)
        self.people = PersonRepository(db)
        self.former_names = FormerNameRepository(db)
        self.tombstones = TombstoneRepository(db)
        self.mentions = MentionRepository(db, host)
        self.non_faces = NonFaceRepository(db)
        self.faces = FaceRepository(db)
        self.embeddings = EmbeddingRepository(db, decoder, fingerprint)
        self.damage = DamageRepository(db)
        self.events = EventRepository(db)
        self.visits = VisitRepository(db)
        self.scenes = SceneRepository(db)
        self.face_codes = FaceCodeRepository(db)
        self.strangers = StrangerRepository(db)
        self.sighting_log = SightingLogRepository(db)
        self.file_sightings = FileSightingRepository(db)
        self.generations = GenerationRepository(db)
        self.checkpoints = CheckpointRepository(db)
        self.gallery_parts = GalleryPartRepository(db)
        self.cursors = CursorRepository(db)
        self.processed_files = ProcessedFileRepository(db, host)
        self.frigate_objects = FrigateObjectRepository(db)
        self.stored_receivers = StoredReceiverRepository(db)
        self.stored_sources = StoredSourceRepository(db, host)
        self.source_leases = SourceLeaseRepository(db, host)
        self.receivers = ReceiverRepository(db, host)
