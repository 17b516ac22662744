# The public names. Editors and type checkers read this file, and so does __init__.py.
# "name as name" is how a stub marks a name as exported.

from protovox.cluster import on_ray as on_ray
from protovox.datatools.embed import embed as embed
from protovox.datatools.inspect import inspect as inspect
from protovox.datatools.split import split as split
from protovox.errors import InputError as InputError
from protovox.evaluation.demo import demo as demo
from protovox.evaluation.evaluate import evaluate as evaluate
from protovox.evaluation.listening.listen import listen as listen
from protovox.evaluation.metric import SpeechMetric as SpeechMetric
from protovox.evaluation.select import select as select
from protovox.generation.augment import augment_corpus as augment_corpus
from protovox.generation.wavegan.model import WaveGan as WaveGan
from protovox.generation.wavegan.model import train_wavegan as train_wavegan
from protovox.recognition.benchmark import benchmark as benchmark
from protovox.recognition.enrolment import add as add
from protovox.recognition.estimator import FewShotClassifier as FewShotClassifier
from protovox.recognition.fit import fit as fit
from protovox.recognition.model import load_model as load_model
from protovox.recognition.predict import predict as predict
from protovox.recognition.pretrain import pretrain as pretrain
from protovox.recognition.spotting.search import search as search
from protovox.recognition.suggest import suggest as suggest
from protovox.recognition.verify import verify as verify
from protovox.studies.baird.study import study_baird as study_baird
from protovox.studies.roger.study import study_roger as study_roger

__version__: str
