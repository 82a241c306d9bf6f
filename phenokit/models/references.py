"""The papers that models cite in a report's methods paragraph."""

SURELDA = (
    "Ahuja Y, Zhou D, He Z, et al. sureLDA: A multidisease automated phenotyping method for the electronic health "
    "record. J Am Med Inform Assoc 2020;27(8):1235-1243. doi:10.1093/jamia/ocaa079"
)
PHENORM = (
    "Yu S, Ma Y, Gronsbell J, et al. Enabling phenotypic big data with PheNorm. J Am Med Inform Assoc "
    "2018;25(1):54-60. doi:10.1093/jamia/ocx111"
)
MAP = "Liao KP, Sun J, Cai TA, et al. 2019. doi:10.1093/jamia/ocz066"
ATOPIC_DERMATITIS = (
    "Gustafson et al. A machine learning algorithm for identifying atopic dermatitis in adults from electronic health "
    "records. 2017."
)
