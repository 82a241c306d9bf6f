"""The classes of word that loose matching tells apart, and the families of words that name one thing.

The lists are model-written. A class is one letter, so that the form of a phrase is a string that a regular expression
can judge. In the families, commas part the families and spaces their words.
"""

import re

from phenokit.notes.text.words import stem

SITE, QUALITY, ADJECTIVE, MODIFIER, SIGN, LABEL, NOUN = "sqamgln"
ARTICLE, OF, PLACE, WITH, VERB, TO, EMPTY, AND, COMMA, FUNCTION = "topwvuecdf"
PREFIX, CARE, COLON, STOP, HYPHEN, HEALTHY = "xkyzhb"

SITES = """abdomen abdominal, adrenal, ala alar, ankle, anus anal, aorta aortic, arm, artery arterial, atrium atrial,
auditory, axilla axillary, back, biliary, bladder, bone bony osseous, bowel, brain, breast mammary, bridge, bronchus
bronchial, buttock, calf, cardiovascular, cerebellum cerebellar, cerebrum cerebral, cervical, cervix, cheek, chest,
chin, clavicle clavicular, clitoris clitoral, colon colonic, colorectal, columella, conjunctiva conjunctival, cornea
corneal, craniofacial, cranium cranial, digit, duodenum duodenal, ear otic aural, earlobe, elbow, endometrium
endometrial, esophagus esophageal, eye ocular ophthalmic, eyebrow brow, eyelash lash, eyelid lid palpebral, face facial
facies, femur femoral, fibula fibular, finger, fingernail, fingertip, flank, fontanel fontanelle, foot pedal, forearm,
forehead, gallbladder, gastrointestinal, genitalia genital, genitourinary urogenital, gingiva gingival gum, groin
inguinal, hair, hairline, hallux halluces, hand, head, heart cardiac, heel, helix helices helical, hip, humerus humeral,
incisor, intestine intestinal, iris irides, jaw, joint articular, kidney renal, knee, labia labial, larynx laryngeal,
leg, limb extremity appendicular, lip, liver hepatic, lobe lobule, lumbar, lung pulmonary, mandible mandibular, maxilla
maxillary, metacarpal, metatarsal, midface midfacial, mitral, mouth oral, muscle muscular, musculoskeletal, nail, naris
nares nostril, neck nuchal, nerve, nipple, nose nasal, occiput occipital, orbit orbital, orofacial, ovary ovarian,
palate palatal, palm palmar, pancreas pancreatic, patella patellar, pelvis pelvic, penis penile, periorbital, pharynx
pharyngeal, philtrum, pinna, pleura pleural, prostate prostatic, pupil pupillary, rectum rectal, respiratory, retina
retinal, rib, sacrum sacral, scalp, scapula scapular, sclera scleral, scrotum scrotal, shin, shoulder, sinus, skeleton
skeletal, skin cutaneous, skull, sole plantar, spine spinal, spleen splenic, sternum sternal, stomach gastric, stool,
tendon, testis testicle testicular, thigh, thorax thoracic, throat, thumb, thyroid, tibia tibial, toe, toenail, tongue
lingual, tonsil tonsillar, tooth dental, trachea tracheal, tricuspid, trunk truncal, ulna ulnar, umbilicus umbilical,
ureter ureteral, urethra urethral, urine urinary, uterus uterine, uvula, vagina vaginal, vascular, vein venous,
ventricle ventricular, vertebra vertebral, vulva vulvar, wrist"""

# Size, shape, colour and feel. Several of them may describe one thing, in any order: "long narrow feet".
QUALITIES = """long longer elongated elongation, short shorter shortened shortening, broad broader broadened wide wider
widely widened widening, narrow narrower narrowed narrowing, thick thicker thickened thickening, thin thinner thinned
thinning, large larger big enlarged enlargement, small smaller tiny, flat flatter flattened flattening, deep deeper
deeply, shallow, high highly, tall, round rounded, square squared, full fullness, smooth, coarse coarseness, fine,
sparse, dense, dry dryness, soft, firm, hard, stiff stiffness, weak weakness, tight tightness, slender, bulbous,
brittle, prominent prominence, protruding protrude protruded protrusion protuberant, blue bluish, red reddish redness,
brown, white, yellow, pink, dark, hypoplastic hypoplasia underdeveloped underdevelopment, absent absence, brisk"""

# An examination says these of a healthy site: "SKIN: warm, dry" is no dry skin.
ROUTINE = {"dry", "soft", "flat", "firm", "smooth", "full", "round", "pink", "white", "open", "deep", "elevate"}

# A complaint that a site before a list of them locates: "joint pain and swelling".
SIGNS = """pain painful, ache aching achy, swelling swollen, tenderness tender, distention distension distended, cramp
cramping, spasm, discomfort, pressure, soreness sore, bloating bloated, mass, lump, deformity deformed, murmur,
discharge, congestion congested, rigidity rigid, fibrillation, flutter, regurgitation regurgitant, stenosis stenotic
stenosed, insufficiency insufficient, effusion, fracture fractured, dislocation dislocated"""

# Each word of these names the complaint by itself, so it may stand for a term of one word.
COMPLAINTS = """anxiety anxious, bleed bleeding bled, blister blistering blistered, bruise bruising bruised, cachexia
cachectic, constipation constipated, cough coughing coughed, dehydration dehydrated, delirium delirious, diabetes
diabetic, dizziness dizzy, drool drooling drooled, drowsiness drowsy, fatigue fatigued, fever febrile feverish, gout
gouty, hirsutism hirsute, hoarseness hoarse, incontinence incontinent, itch itching itchy itchiness, jaundice jaundiced,
malnutrition malnourished, nausea nauseous nauseated, obesity obese, scar scarring scarred, sneeze sneezing, snore
snoring snored, somnolence somnolent, stutter stuttering, tremor tremulous, vomit vomiting vomited, wheeze wheezing
wheezed wheezy, neoplasm neoplasia"""

# Words that mean the same within a longer term.
SYNONYMS = """abnormal abnormality abnormally anomaly anomalous malformation malformed manifestation, decrease
decreased reduced reduction diminished, increase increased, limited limitation restricted restriction, excess excessive,
multiple numerous, loss lost, fail failure failed failing, place placed placement, invert inverted inversion, antevert
anteverted anteversion, varus varum, valgus valgum, occult occulta, 1 first, 2 second, 3 third, 4 fourth, 5 fifth"""

_LISTED = {
    MODIFIER: """left right bilateral unilateral sided upper lower inner outer anterior posterior superior
        inferior medial lateral proximal distal central mild moderate severe slight marked minimal
        subtle somewhat very quite rather little bit significant diffuse partial chronic acute also still
        again overall throughout today""",
    LABEL: "first second third fourth fifth i ii iii iv",
    ARTICLE: "the a an his her their my its both each some",
    OF: "of",
    PLACE: "in on at over involving affecting",
    WITH: "with",
    VERB: "is are was were be been appear appears appeared look looks looked remain remains noted seen present",
    TO: "to",
    # They add nothing to a phrase: "triangular shaped face", "abnormal thumb morphology", "5th".
    EMPTY: "appearing appearance shaped sized morphology nd rd th",
    AND: "and or & /",
    HEALTHY: "normal good healthy clear intact unremarkable",
    COMMA: ",",
    COLON: ":",
    FUNCTION: """about after although as because before but by despite due during for from had has have he if into it
        no nor not per she since so than that then there these they this those though under until versus vs we when
        where which while who without will would could should may might can hardly barely scarcely rarely nearly
        previously formerly possibly probably likely unlikely presumably questionably potentially""",
    # What follows one of these is another thing: "non-diabetic", "anti epileptic".
    PREFIX: "non anti pre post un pseudo para hypo hyper sub peri",
    # An adjective before one of these describes it, not the patient: "diabetic diet", "hypertonic saline".
    CARE: """agent care clinic diet dose drug education educator fluid formula medication medicine med regimen saline
        screen screening shoe solution supply teaching therapy treatment workup work panel precaution protocol range
        effect cream gel drink beverage""",
}
_ADJECTIVE_ENDINGS = ("al", "ic", "ous", "ive", "ar", "ary", "ory", "ed", "ile", "oid")
_SHORTEST_ADJECTIVE = 5
_ADVERB = re.compile(r".{3,}(?:al|[^aioyl])ly")


def families(text: str) -> dict[str, str]:
    """Return the first word of its family for the stem of each word in `text`."""
    listed = [family.split() for family in text.split(",")]
    return {stem(word): family[0] for family in listed for word in family}


_CLASSES = (
    dict.fromkeys(families(SITES), SITE)
    | dict.fromkeys(families(QUALITIES), QUALITY)
    | dict.fromkeys(families(SIGNS), SIGN)
    | {stem(word): letter for letter, words in _LISTED.items() for word in words.split()}
)
EMPTY_WORDS = {word for word, letter in _CLASSES.items() if letter == EMPTY}


def word_class(word: str) -> str:
    """Return the class of a word, given its `stem`.

    Examples
    --------
    >>> [word_class(word) for word in ["atopic", "ovarian", "2", ";"]] == [ADJECTIVE, SITE, LABEL, STOP]
    True
    """
    if word in _CLASSES:
        return _CLASSES[word]
    if not word.isalpha():
        return LABEL if word.isdigit() else STOP
    if word[-1] == "y" and _ADVERB.fullmatch(word):
        return MODIFIER
    if len(word) < _SHORTEST_ADJECTIVE:
        return LABEL if len(word) == 1 else NOUN
    return ADJECTIVE if word.endswith(_ADJECTIVE_ENDINGS) else NOUN
