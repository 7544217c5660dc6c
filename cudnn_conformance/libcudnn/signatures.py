"""The C signature of each cuDNN function that the binding calls."""

from ctypes import c_double as DOUBLE
from ctypes import c_float as FLOAT
from ctypes import c_int as INT
from ctypes import c_int64 as INT64
from ctypes import c_size_t as SIZE
from ctypes import c_uint as UINT
from ctypes import c_ulonglong as UINT64
from ctypes import c_void_p as POINTER

TENSOR = (POINTER, POINTER)  # a descriptor and its data
SPACE = (SIZE, POINTER)  # a size and its memory
ROOM = (POINTER, SIZE)  # the same, in the other order
SCALING = (POINTER, POINTER)  # alpha and beta

# These return a status.
SIGNATURES: dict[str, tuple[type, ...]] = {
    "cudnnCreate": (POINTER,),
    "cudnnGetStream": (POINTER, POINTER),
    "cudnnSetStream": (POINTER, POINTER),
    "cudnnSetCallback": (UINT, POINTER, POINTER),
    **{
        f"cudnn{verb}{kind}Descriptor": (POINTER,)
        for verb in ("Create", "Destroy")
        for kind in (
            *("Tensor", "Filter", "Convolution", "Pooling", "Dropout", "RNN", "RNNData"),
            *("SpatialTransformer", "CTCLoss"),
        )
    },
    "cudnnSetTensorNdDescriptor": (POINTER, INT, INT, POINTER, POINTER),
    "cudnnBackendCreateDescriptor": (INT, POINTER),
    "cudnnBackendDestroyDescriptor": (POINTER,),
    "cudnnBackendFinalize": (POINTER,),
    "cudnnBackendSetAttribute": (POINTER, INT, INT, INT64, POINTER),
    "cudnnBackendGetAttribute": (POINTER, INT, INT, INT64, POINTER, POINTER),
    "cudnnBackendExecute": (POINTER, POINTER, POINTER),
    "cudnnSetFilterNdDescriptor": (POINTER, INT, INT, INT, POINTER),
    "cudnnSetConvolutionNdDescriptor": (POINTER, INT, POINTER, POINTER, POINTER, INT, INT),
    "cudnnSetConvolutionGroupCount": (POINTER, INT),
    "cudnnSetConvolutionMathType": (POINTER, INT),
    **{
        name.format(direction): arguments
        for direction in ("Forward", "BackwardData", "BackwardFilter")
        for name, arguments in {
            "cudnnConvolution{}": (
                *(POINTER, POINTER, *TENSOR * 2, POINTER),
                *(INT, *ROOM, POINTER, *TENSOR),
            ),
            "cudnnGetConvolution{}WorkspaceSize": (*(POINTER,) * 5, INT, POINTER),
            "cudnnGetConvolution{}Algorithm_v7": (*(POINTER,) * 5, INT, POINTER, POINTER),
            "cudnnFindConvolution{}AlgorithmEx": (*(POINTER,) * 8, INT, POINTER, POINTER, *ROOM),
        }.items()
    },
    "cudnnAddTensor": (POINTER, POINTER, *TENSOR, POINTER, *TENSOR),
    "cudnnConvolutionBackwardBias": (POINTER, POINTER, *TENSOR, POINTER, *TENSOR),
    "cudnnSetPoolingNdDescriptor": (POINTER, INT, INT, INT, POINTER, POINTER, POINTER),
    "cudnnPoolingForward": (POINTER, POINTER, POINTER, *TENSOR, POINTER, *TENSOR),
    "cudnnPoolingBackward": (POINTER, POINTER, POINTER, *TENSOR * 3, POINTER, *TENSOR),
    "cudnnBatchNormalizationForwardInference": (
        *(POINTER, INT, *SCALING, *TENSOR * 3),
        *(POINTER, POINTER, POINTER, DOUBLE),
    ),
    "cudnnBatchNormalizationForwardTraining": (
        *(POINTER, INT, *SCALING, *TENSOR * 3, POINTER),
        *(DOUBLE, POINTER, POINTER, DOUBLE, POINTER, POINTER),
    ),
    "cudnnBatchNormalizationBackward": (
        *(POINTER, INT, *SCALING * 2, *TENSOR * 4),
        *(POINTER, POINTER, DOUBLE, POINTER, POINTER),
    ),
    "cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize": (
        *(POINTER, INT, INT),
        *(POINTER,) * 6,
    ),
    "cudnnGetBatchNormalizationBackwardExWorkspaceSize": (POINTER, INT, INT, *(POINTER,) * 8),
    "cudnnGetBatchNormalizationTrainingExReserveSpaceSize": (POINTER, INT, INT, *(POINTER,) * 3),
    "cudnnBatchNormalizationForwardTrainingEx": (
        *(POINTER, INT, INT, *SCALING, *TENSOR * 4, POINTER),
        *(DOUBLE, POINTER, POINTER, DOUBLE, POINTER, POINTER, POINTER, *ROOM * 2),
    ),
    "cudnnBatchNormalizationBackwardEx": (
        *(POINTER, INT, INT, *SCALING * 2, *TENSOR * 6, POINTER),
        *(POINTER, POINTER, DOUBLE, POINTER, POINTER, POINTER, *ROOM * 2),
    ),
    "cudnnDropoutGetStatesSize": (POINTER, POINTER),
    "cudnnSetDropoutDescriptor": (POINTER, POINTER, FLOAT, POINTER, SIZE, UINT64),
    "cudnnSetRNNDescriptor_v8": (POINTER, *(INT,) * 12, POINTER, UINT),
    "cudnnBuildRNNDynamic": (POINTER, POINTER, INT),
    "cudnnSetRNNDataDescriptor": (POINTER, *(INT,) * 5, POINTER, POINTER),
    "cudnnGetRNNWeightSpaceSize": (POINTER, POINTER, POINTER),
    "cudnnGetRNNWeightParams": (POINTER, POINTER, INT, *SPACE, INT, *TENSOR * 2),
    "cudnnGetRNNTempSpaceSizes": (POINTER, POINTER, INT, POINTER, POINTER, POINTER),
    "cudnnRNNForward": (POINTER, POINTER, INT, POINTER, *TENSOR * 2, *(POINTER,) * 6, *SPACE * 3),
    "cudnnRNNBackwardData_v8": (*(POINTER,) * 16, *SPACE * 3),
    "cudnnRNNBackwardWeights_v8": (POINTER, POINTER, INT, POINTER, *TENSOR * 3, *SPACE * 3),
    "cudnnSetSpatialTransformerNdDescriptor": (POINTER, INT, INT, INT, POINTER),
    "cudnnSpatialTfSamplerForward": (POINTER,) * 9,
    "cudnnSpatialTfSamplerBackward": (POINTER,) * 14,
    "cudnnSetCTCLossDescriptor_v9": (POINTER, INT, INT, INT, INT),
    "cudnnGetCTCLossWorkspaceSize_v8": (POINTER, INT, *(POINTER,) * 4),
    "cudnnCTCLoss_v8": (POINTER, INT, POINTER, *TENSOR, *(POINTER,) * 4, *TENSOR, *SPACE),
}

# These return something else: the result's type, then the arguments'.
QUERIES: dict[str, tuple[type | None, tuple[type, ...]]] = {
    "cudnnGetVersion": (SIZE, ()),
    "cudnnGetCudartVersion": (SIZE, ()),
    "cudnnGetLastErrorString": (None, (POINTER, SIZE)),
}
