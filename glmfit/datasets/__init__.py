"""Small public data sets, as the R packages named in their credit distribute them."""

from pathlib import Path

import pandas as pd

from glmfit.errors import choose
from glmfit.typing import DatasetName

#: What each data set is, who collected or published it, and its R package.
CREDITS = {
    "birthwt": "Low birth weight at Baystate Medical Center. Hosmer and Lemeshow (1989); MASS.",
    "contraception": "Contraceptive use, Bangladesh Fertility Survey. Huq and Cleland (1990); mlmRev.",
    "credit": "Good and bad loans. L. A. Belanche Muñoz, by way of G. Sanchez; modeldata (part of credit_data).",
    "endometrial": "Histology grade in endometrial cancer. E. Asseryanis, in Heinze and Schemper (2002); brglm2.",
    "housing": "Satisfaction with housing in Copenhagen. Madsen (1976); MASS.",
    "indo_rct": "A trial of indomethacin against pancreatitis after ERCP. Elmunzer et al. (2012); medicaldata.",
    "infert": "A matched case-control study of infertility. Trichopoulos et al. (1976); datasets.",
    "insurance": "Car insurance claims. Baxter, Coutts and Ross (1980); MASS.",
    "menarche": "Age at menarche in Warsaw. Milicer and Szczotka (1966); MASS.",
    "nhanes2": "Adults examined in NHANES II, 1976-80. US National Center for Health Statistics; samplics (Python).",
    "pima": "Diabetes among Pima women. Smith et al. (1988), US NIDDK; MASS (Pima.tr).",
    "pima_missing": "The same study, with 100 more women who lack some values. MASS (Pima.tr2).",
    "quine": "Days absent from school. S. Quine, in Aitkin (1978); MASS.",
    "swisslabor": "Swiss women's labour force participation. Gerfin (1996); AER.",
    "titanic": "Survival on the Titanic, as counts. Dawson (1995); datasets.",
    "toenail": "A trial of two treatments for toenail infection, over seven visits. De Backer et al. (1998); lme4.",
    "womenlf": "Canadian women's work. Social Change in Canada Project, York University; carData.",
}


def load(name: DatasetName) -> pd.DataFrame:
    """One of the example data sets. `glmfit.datasets.CREDITS` says what each is, and whom to credit.

    Args:
        name: `"birthwt"`, `"contraception"`, `"credit"`, `"endometrial"`, `"housing"`, `"indo_rct"`, `"infert"`,
            `"insurance"`, `"menarche"`, `"nhanes2"`, `"pima"`, `"pima_missing"`, `"quine"`, `"swisslabor"`,
            `"titanic"`, `"toenail"` or `"womenlf"`.

    Returns:
        A new pandas DataFrame.

    Example:
        >>> glmfit.datasets.load("birthwt").shape
        (189, 10)
    """
    choose("name", name, CREDITS)
    return pd.read_csv(Path(__file__).with_name(f"{name}.csv"))
